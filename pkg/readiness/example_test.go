package readiness_test

import (
	"context"
	"fmt"
	"log"

	appsv1 "k8s.io/api/apps/v1"

	"interlock.dev/interlock/pkg/readiness"
)

func Example() {
	ctx, deployment := context.Background(), &appsv1.Deployment{}
	deployment.Generation = 2
	deployment.Status = appsv1.DeploymentStatus{ObservedGeneration: 1, Replicas: 1, UpdatedReplicas: 1, AvailableReplicas: 1}

	judge, err := readiness.New(readiness.Options{})
	if err != nil {
		log.Fatal(err)
	}
	verdict := judge.Verdict(ctx, deployment)
	fmt.Println(verdict.State, "-", verdict.Message)
	// Output: Progressing - status is stale: it is about generation 1, and the object is at 2
}
