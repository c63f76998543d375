// Package engine starts, stops and replaces single controllers inside a running
// controller-runtime manager, for kinds that are named at run time.
//
// A caller says what should run with [Engine.Run] and [Engine.Stop], which return at once
// and suit a reconciler. The engine then keeps it so: it waits for kinds that are not served
// yet, restarts a controller when a CustomResourceDefinition is re-created or changes
// version, and retries one that fails. [Engine.Status] says whether a controller runs and
// why not, and [Engine.Changes] says when to ask again.
//
// Controllers that name the same kind share one watch and one cache, and nothing else. One
// that fails, panics or hangs delays no other, and one that has stopped leaves no goroutine,
// watch or metric series behind.
//
// The manager's identity must be allowed to list and watch CustomResourceDefinitions.
package engine
