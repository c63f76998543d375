package demo

// holdAnUpgrade shows a plain Helm upgrade waiting for one approval of its whole diff. It goes on in the namespace of holdADelete.
func holdAnUpgrade(s *script) {
	s.copy("examples/demo/chart/Chart.yaml")
	s.copy("examples/demo/chart/values.yaml")
	s.copy("examples/demo/chart/templates/web.yaml")
	s.copy("examples/demo/helm-rights.yaml")
	s.copy("examples/demo/releases.yaml")
	const upgrade = "helm upgrade web examples/demo/chart --set version=2.0,replicas=3"

	admin, developer, reviewer := s.admin(), s.user("developer", "shop"), s.user("reviewer", "shop")
	admin.prepare("kubectl apply -f examples/demo/helm-rights.yaml")
	developer.prepare("helm install web examples/demo/chart")

	s.say("Helm has installed release web. With `per: Release`, a Hook asks once for all that an upgrade changes.")
	admin.run("kubectl apply -f examples/demo/releases.yaml")
	admin.prepare("kubectl wait --for=condition=Ready hook/prod-releases")
	developer.fail(upgrade, "the upgrade of Release shop/web is held", "hook prod-releases: needs approval")

	s.say("No object has changed, and Helm has no new revision.")
	developer.run("kubectl get deploy web -o wide", "example.com/web:1.0")
	developer.run("helm history web --max 1", "Install complete")

	s.say("The reviewer reads the whole diff, and decides once.")
	reviewer.await("interlock runs release/web", "Running")
	reviewer.run("interlock runs release/web", "Update ConfigMap shop/web", "Update Deployment shop/web", "example.com/web:2.0")
	reviewer.run("interlock approve release/web", "approved hook prod-releases")

	s.say("The same upgrade now goes through.")
	developer.await("interlock runs release/web", "Passed")
	developer.run(upgrade, "STATUS: deployed", "REVISION: 2")
	developer.run("kubectl get deploy web -o wide", "example.com/web:2.0")
}
