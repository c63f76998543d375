package demo

// holdADelete shows a plain delete waiting for a backup, and then for a second person.
func holdADelete(s *script) {
	backup, stop := s.serve(newBackupService(s.out))
	defer stop()
	s.copy("examples/hooks/backup.yaml", "https://backup.example.com/run", backup)
	s.copy("examples/hooks/sign-off.yaml")
	s.copy("examples/demo/shop.yaml")
	s.copy("examples/demo/claim.yaml")

	admin, developer, reviewer := s.admin(), s.user("developer", "shop"), s.user("reviewer", "shop")
	admin.prepare("kubectl apply -f examples/demo/shop.yaml")
	admin.await("kubectl get pv orders", "Available")
	admin.prepare("kubectl apply -f examples/demo/claim.yaml")
	developer.await("kubectl get pvc orders", "Bound")

	s.say("Two Hooks guard the claims in namespace shop: a backup, then an approval.")
	admin.run("kubectl apply -f examples/hooks/backup.yaml -f examples/hooks/sign-off.yaml")
	admin.prepare("kubectl wait --for=condition=Ready hook/backup hook/sign-off")
	admin.run("kubectl get hooks", "backup", "sign-off")

	s.say("A plain delete waits for the backup service, and then stops for the approval.")
	developer.fail("kubectl delete pvc orders", "is held", "hook sign-off: needs approval")
	developer.run("kubectl get pvc orders", "Bound")
	developer.run("interlock runs", "persistentvolumeclaim/orders", "Running", "sign-off")

	s.say("Both users may approve in this namespace, but not their own request.")
	developer.fail("interlock approve pvc/orders", "cannot approve your own request")
	reviewer.run(`interlock approve pvc/orders --reason "the shop has moved"`, "approved hook sign-off")

	s.say("The same delete now passes.")
	developer.await("interlock runs pvc/orders", "Passed")
	developer.run("kubectl delete pvc orders", "deleted")
	developer.fail("kubectl get pvc orders", "NotFound")

	s.say("The Events tell what happened.")
	developer.await("kubectl events --for pvc/orders", "Passed")
	developer.run("kubectl events --for pvc/orders", "hook backup", "hook sign-off: needs approval", "approved by reviewer")
}
