# A journal of format version 1. Every later release must find it, and read it.
apiVersion: v1
kind: ConfigMap
metadata:
  name: interlock-move-b5d61701c7687289
  namespace: navy
  labels: {interlock.dev/move: k3x7q2m4ab}
data:
  move.json: |-
    {
      "version": 1,
      "id": "k3x7q2m4ab",
      "phase": "Removing",
      "roots": [{"group": "example.com", "kind": "Fleet", "namespace": "navy", "name": "main"}],
      "target": {"host": "https://home.example.com", "uid": "5f0c2a1e-8d7b-4c3a-9e6f-1b2d3c4e5f60"},
      "user": "alice",
      "since": "2026-01-02T03:04:05Z"
    }
binaryData:
  objects.json.gz: H4sIAAAAAAACA4WNMQvCMBBGd3/Gza3YtWvBzclRHI7kQ4PJJSQxKKX/3RMLbjq+d9/xTjPdnFga6QiTUakj4YCS2EClcHuuSkkHFlId+6KyIRcXRX0bFNnUD00xvX8sUr3S2A9LN9Mlx3vSGx4cksfWxKCTtbz3+BMO7ORH8RAbvsXdct68AI/w5FjXAAAA
