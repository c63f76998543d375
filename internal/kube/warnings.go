package kube

import "context"

type warningsKey struct{}

// WithWarnings marks the requests whose warnings concern the user, since they are for kinds that the user has named.
func WithWarnings(ctx context.Context) context.Context {
	return context.WithValue(ctx, warningsKey{}, true)
}

// WantsWarnings reports whether ctx comes from WithWarnings.
func WantsWarnings(ctx context.Context) bool { return ctx.Value(warningsKey{}) != nil }
