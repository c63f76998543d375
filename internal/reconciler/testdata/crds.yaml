apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: feeds.example.com}
spec:
  group: example.com
  names: {kind: Feed, plural: feeds}
  scope: Namespaced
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
              x-kubernetes-validations:
                - {rule: "!(has(self.git) && has(self.bucket))", message: git and bucket exclude each other}
              properties:
                git: {type: object, properties: {url: {type: string}, branch: {type: string, default: main}}}
                bucket: {type: object, properties: {name: {type: string}, region: {type: string, default: north}}}
                selector: {type: object, additionalProperties: {type: string}, x-kubernetes-map-type: atomic}
                values: {type: object, x-kubernetes-preserve-unknown-fields: true}
                tags: {type: array, items: {type: string}, x-kubernetes-list-type: set}
                targets:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [name, zone]
                  items:
                    type: object
                    required: [name]
                    properties: {name: {type: string}, zone: {type: string, default: a}, weight: {type: integer}}
