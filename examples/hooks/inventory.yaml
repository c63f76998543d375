# Tell an inventory about each Deployment in production once it is ready, and again after each change. Nothing waits for it.
# Set url to your own service, and give it the key that signs the calls:
#   kubectl -n interlock-system create secret generic inventory --from-literal secret="whsec_$(openssl rand -base64 32)"
apiVersion: interlock.dev/v1alpha1
kind: Hook
metadata:
  name: inventory
spec:
  target:
    group: apps
    kind: Deployment
    namespaceSelector:
      matchLabels: {env: prod}
  events: [AfterReady]
  timeout: 1h # calls are repeated for this long while the inventory is down
  http:
    url: https://inventory.example.com/deployments
    secretRef: {name: inventory}
