package demo

import (
	"fmt"
	"net/http"
	"sync/atomic"

	"interlock.dev/interlock/internal/sandbox/workload"
)

var prod = workload.Cluster{Namespace: "fleet", Name: "prod", Workers: 1}

// administrator works in the Cluster's namespace.
func administrator(s *script) shell {
	admin := s.admin()
	admin.prepare("kubectl config set-context --current --namespace " + prod.Namespace)
	return admin
}

func (s *script) awaitWorkers(n int) {
	want := prod
	want.Workers = n
	s.step(func() error { return want.AwaitRunning(s.ctx, s.cluster) })
}

// holdAScaleUp shows Cluster API making a Machine only once someone has approved.
func holdAScaleUp(s *script) {
	s.copy("examples/cluster-api/approve-machines.yaml")
	admin, reviewer := administrator(s), s.user("reviewer", prod.Namespace)
	admin.prepare("kubectl create namespace fleet")
	admin.prepare("kubectl create clusterrolebinding reviewer --clusterrole interlock-user --user reviewer")
	admin.prepare("kubectl create rolebinding reviewer --clusterrole interlock-approver --user reviewer")
	s.step(func() error { return prod.Start(s.ctx, s.cluster) })

	s.say("Cluster API runs a Cluster of InterlockMachines. Their instances are simulated Nodes.")
	admin.run("kubectl get interlockmachines", "prod-control-plane", "prod-workers")

	s.say("With this Hook a scale-up is stored, but the MachineDeployment is paused until someone approves.")
	admin.run("kubectl apply -f examples/cluster-api/approve-machines.yaml")
	admin.prepare("kubectl wait --for=condition=Ready hook/approve-machines")
	admin.run("kubectl scale machinedeployment prod-workers --replicas 2", "scaled")
	admin.await("interlock runs", "Running")
	admin.run("interlock status machinedeployment/prod-workers", "approve-machines")
	s.awaitWorkers(1)
	reviewer.run("interlock approve machinedeployment/prod-workers", "approved hook approve-machines")
	s.awaitWorkers(2)
	admin.run("kubectl get machines -o custom-columns=NAME:.metadata.name,PHASE:.status.phase,NODE:.status.nodeRef.name", "Running")
}

// retireAMachine shows the deletion of a Machine stopping at Cluster API's two hook points.
func retireAMachine(s *script) {
	var saved atomic.Bool
	services, stop := s.serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/backup" && !saved.Load() {
			w.Header().Set("Retry-After", "1")
			w.WriteHeader(http.StatusAccepted)
			fmt.Fprint(w, "saving the disks")
		}
	}))
	defer stop()
	s.copy("examples/cluster-api/retire-machines.yaml",
		"https://balancer.example.com/remove", services+"/balancer", "https://backup.example.com/run", services+"/backup")
	admin := administrator(s)

	s.say("A Machine must leave the load balancer before it is drained, and have its disks saved before its instance goes.")
	admin.run("kubectl apply -f examples/cluster-api/retire-machines.yaml")
	admin.prepare("kubectl wait --for=condition=Ready hook/leave-balancer hook/save-disks")
	admin.run("kubectl scale machinedeployment prod-workers --replicas 1", "scaled")
	admin.await("interlock runs -o json", "saving the disks")
	admin.run("interlock runs", "PreTerminate", "save-disks")

	s.say("Its Node is drained, and still there.")
	admin.run("kubectl get nodes", "SchedulingDisabled")

	s.say("The backup service reports that it has finished, and Cluster API goes on.")
	saved.Store(true)
	s.awaitWorkers(1)
	admin.run("kubectl get interlockmachines", "prod-workers")
}

// pauseACluster shows a pause that Cluster API's controllers acknowledge.
func pauseACluster(s *script) {
	admin := administrator(s)
	s.say("Each object confirms a pause with Cluster API's own Paused condition.")
	admin.run("interlock pause cluster/prod", "Confirmed")
	admin.run("interlock resume cluster/prod", "Resumed")
}
