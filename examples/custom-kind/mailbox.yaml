apiVersion: example.com/v1
kind: Mailbox
metadata: {name: orders}
spec: {quota: 1Gi}
status: {delivery: Bouncing, detail: the quota is used up}
