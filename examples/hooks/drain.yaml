# Before a StatefulSet scales down, ask the Pods that will go to drain their connections, and wait until they have.
# Each Pod answers POST :8080/drain with the number of connections that it still has.
# The client may give up, so a Pod should take connections again when the requests stop.
apiVersion: interlock.dev/v1alpha1
kind: Hook
metadata:
  name: drain
spec:
  target:
    group: apps
    kind: StatefulSet
    selector:
      matchLabels: {drain: "true"}
  events: [BeforeScaleDown]
  timeout: 3m # then the default failurePolicy, Ignore, lets it scale down anyway
  validFor: 2m
  job:
    spec:
      template:
        spec:
          automountServiceAccountToken: false
          containers:
            - name: drain
              image: docker.io/library/python:3.13-alpine
              command: [python, -u, -c]
              args:
                - |
                  import json, time, urllib.request

                  event = json.load(open("/var/run/interlock/document.json"))
                  meta, spec = event["object"]["metadata"], event["object"]["spec"]
                  first = spec.get("ordinals", {}).get("start", 0)
                  leaving = range(first + event["replicas"]["to"], first + event["replicas"]["from"])

                  def busy(ordinal):
                      host = f"{meta['name']}-{ordinal}.{spec['serviceName']}.{meta['namespace']}.svc"
                      try:
                          return int(urllib.request.urlopen(f"http://{host}:8080/drain", b"", 5).read()) > 0
                      except (OSError, ValueError) as error:
                          print(host, error)
                          return True

                  while any([busy(ordinal) for ordinal in leaving]):
                      time.sleep(2)
