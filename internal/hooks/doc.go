// Package hooks holds a request, or an object, until the Hooks that select it have finished.
//
// Four parts share nothing but the API server:
//   - the armer derives webhooks from the Hooks, and reports whether each is in effect;
//   - the gate answers admission on every replica: it starts or joins a HookRun, and answers by its status;
//   - a keeper, on the leader, watches a kind whose events are stored first, starts their runs and lets the objects go;
//   - the runner, on the leader, calls subscribers and moves each HookRun to its end.
package hooks
