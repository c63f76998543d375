# A kind whose status follows no convention. No controller runs for it, so its status is written with the rest of the object.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: mailboxes.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Mailbox, plural: mailboxes}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                quota: {type: string}
                frozen: {type: boolean}
            status:
              type: object
              properties:
                delivery: {type: string}
                detail: {type: string}
