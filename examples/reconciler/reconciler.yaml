# Gives each WebApp a Deployment, a Service, and from two replicas on a disruption budget.
apiVersion: interlock.dev/v1alpha1
kind: Reconciler
metadata: {name: webapps}
spec:
  parent: {group: example.com, kind: WebApp}
  children:
    - {group: apps, kind: Deployment}
    - {kind: Service}
    - {group: policy, kind: PodDisruptionBudget}
  sync:
    starlark: |
      def sync(parent, children):
        name, spec = parent.metadata.name, parent.spec
        labels = {"example.com/webapp": name}

        def child(apiVersion, kind, spec):
          return {"apiVersion": apiVersion, "kind": kind, "metadata": {"name": name, "labels": labels}, "spec": spec}

        container = {
          "name": "web",
          "image": spec.image,
          "ports": [{"name": "http", "containerPort": spec.port}],
          "env": [{"name": key, "value": value} for key, value in dict(spec.env).items()],
          "readinessProbe": {"httpGet": {"path": spec.healthPath, "port": "http"}},
          "resources": {"requests": {"cpu": spec.cpu, "memory": spec.memory}, "limits": {"memory": spec.memory}},
        }
        wanted = [
          child("apps/v1", "Deployment", {
            "replicas": spec.replicas,
            "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": {"containers": [container]}},
          }),
          child("v1", "Service", {"selector": labels, "ports": [{"name": "http", "port": 80, "targetPort": "http"}]}),
        ]
        # A budget for a single replica would protect nothing, or block every drain.
        if spec.replicas >= 2:
          wanted.append(child("policy/v1", "PodDisruptionBudget", {"maxUnavailable": 1, "selector": {"matchLabels": labels}}))

        seen = children["Deployment.apps/v1"].get(name, {}).get("status", {})
        return {"children": wanted, "status": {
          "replicas": seen.get("replicas", 0),
          "availableReplicas": seen.get("availableReplicas", 0),
          "selector": "example.com/webapp=" + name,
          "url": "http://%s.%s.svc" % (name, parent.metadata.namespace),
        }}
