package node

import (
	"fmt"
	"os"

	. "github.com/onsi/gomega"

	. "interlock.dev/interlock/test/harness"
)

// pod is one that runs a shell script. more has further fields of its container, and spec of its spec.
func pod(name, namespace, script, more, spec string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: %s, namespace: %s, labels: {app: %[1]s}},
		spec: {containers: [{name: main, image: "busybox:local", args: [%[3]q], %[4]s}], terminationGracePeriodSeconds: 1, %[5]s}}`, name, namespace, script, more, spec)
}

// namespace waits until Pods can be made in it.
func (l lab) namespace(name string) {
	l.Apply(`{apiVersion: v1, kind: Namespace, metadata: {name: ` + name + `}}`)
	l.await("-n " + name + " --for create serviceaccount/default")
}

func (l lab) callService() {
	// It puts the body of each call in its log.
	const server = `busybox mkdir /cgi-bin; printf '#!/bin/sh\nbusybox head -c $CONTENT_LENGTH >/proc/1/fd/1\necho >/proc/1/fd/1\necho\n' > /cgi-bin/run; busybox chmod +x /cgi-bin/run; httpd -f -h /`
	l.namespace("shop")
	l.Apply(pod("inventory", "shop", server, "readinessProbe: {tcpSocket: {port: 80}}", ""),
		`{apiVersion: v1, kind: Service, metadata: {name: inventory, namespace: shop}, spec: {clusterIP: `+subscriberAddress+`, selector: {app: inventory}, ports: [{port: 80}]}}`)
	l.await("-n shop pod/inventory")
	hook := l.Hook("inventory", ConfigMaps, "http: {service: {namespace: shop, name: inventory, port: 80, path: /cgi-bin/run, scheme: http}}")
	data := l.Guarded("data")

	l.AwaitDeleted(l.Bob, data)
	l.AwaitRun(data, Passed(), Step(hook, "Done"))
	l.Eventually(l.Admin.Kubectl).WithArguments("logs -n shop inventory").Should(And(Mention("BeforeDelete"), Mention(string(data.GetUID()))))
}

func (l lab) backUp() {
	l.namespace("shop")
	repository := l.host.path("backups")
	l.Expect(os.Mkdir(repository, 0o700)).To(Succeed())
	l.host.start("rclone serve restic --addr " + hostAddress + ":8000 " + repository)
	restic := "restic --no-cache --repo " + repository + " --password-file " + l.host.write("password", "secret") + " "

	l.kubectl("apply -n shop -f ../../examples/hooks/backup-job.yaml")
	hook := l.Parse(`{apiVersion: interlock.dev/v1alpha1, kind: Hook, metadata: {name: backup-job}}`)
	defer l.Remove(hook)
	claim := l.Apply(
		`{apiVersion: v1, kind: Secret, metadata: {name: restic, namespace: shop}, stringData: {RESTIC_REPOSITORY: "rest:http://`+hostAddress+`:8000/", RESTIC_PASSWORD: secret}}`,
		`{apiVersion: v1, kind: PersistentVolume, metadata: {name: orders}, spec: {accessModes: [ReadWriteOnce], capacity: {storage: 1Mi}, hostPath: {path: /srv}}}`,
		`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: orders, namespace: shop, labels: {backup: restic}},
			spec: {volumeName: orders, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}}`)
	writer := l.Apply(pod("writer", "shop", "echo 3 teapots > /data/orders.txt", "volumeMounts: [{name: data, mountPath: /data}]",
		"restartPolicy: Never, volumes: [{name: data, persistentVolumeClaim: {claimName: orders}}]"))
	l.await("-n shop --for jsonpath={.status.phase}=Succeeded pod/writer")
	l.Remove(writer)
	l.AwaitGone(writer)
	l.AwaitReady(hook)

	// There is no repository yet, so the backup fails, and says why.
	l.Eventually(l.Admin.Delete).WithArguments(claim).Should(BeRefused("backup-job"))
	run := l.AwaitRun(claim, Refused())
	l.Expect(l.Admin.Interlock("runs -n shop " + run.Name)).To(Mention("Is there a repository"))
	l.Expect(l.Fate(claim)).To(Equal(Intact))

	l.host.run(restic + "init")
	l.Expect(l.Admin.Interlock("retry -n shop pvc/orders")).To(ExitZero())
	l.AwaitRun(claim, Passed(), Step(hook, "Done"))
	l.AwaitDeleted(l.Admin, claim)
	l.Expect(l.host.run(restic + "dump --quiet --host shop --tag orders latest /data/orders.txt")).To(Equal("3 teapots"))
}

func (l lab) drain() {
	l.namespace("$NS")
	database := l.Apply(pod("database", "$NS", "sleep inf", "", ""))
	l.await("pod/database")
	l.Hook("sign-off", "target: {kind: Pod, namespace: $NS}", "approval: {allowSelf: true}")

	// The operator's own Pods stay, since there is no other Node.
	drained := l.Admin.Background("drain worker --force --pod-selector app=database")
	l.AwaitRun(database, Running())
	l.Expect(l.Fate(database)).To(Equal(Intact))
	l.Expect(drained).NotTo(Receive())

	l.Approve(database)
	l.Eventually(drained).Should(Receive(And(ExitZero(), Mention("is held"), Mention("node/worker drained"))))
	l.Expect(l.Fate(database)).To(Equal(Gone))
	l.kubectl("uncordon worker")
}
