// Package hooks holds a request until the Hooks that select its object have finished.
//
// Three parts share nothing but the API server:
//   - the armer derives webhooks from the Hooks, and reports whether each is in effect;
//   - the gate answers admission on every replica: it starts or joins a HookRun, and answers by its status;
//   - the runner, on the leader, calls subscribers and moves each HookRun to its end.
package hooks
