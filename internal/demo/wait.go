package demo

// waitForARelease shows a wait that succeeds, and one that ends as soon as it cannot.
func waitForARelease(s *script) {
	s.copy("examples/wait/app.yaml")
	s.copy("examples/wait/doomed.yaml")
	admin := s.admin()

	s.say("One command waits for all that a manifest makes, each by the rules of its kind.")
	admin.run("kubectl apply -f examples/wait/app.yaml")
	admin.run("interlock wait -f examples/wait/app.yaml", "2 of 2 replicas are available", "is complete")
	admin.run("interlock status deploy/web --tree", "replicaset.apps/web-", "pod/web-")

	s.say("This Job cannot finish. The wait says why, and ends when it fails, not in 40 minutes.")
	admin.run("kubectl apply -f examples/wait/doomed.yaml")
	admin.fail("interlock wait job/train --timeout 40m", "has failed: DeadlineExceeded")
}
