apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: webapps.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: WebApp, plural: webapps}
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
        # For kubectl scale and autoscalers.
        scale: {specReplicasPath: .spec.replicas, statusReplicasPath: .status.replicas, labelSelectorPath: .status.selector}
      additionalPrinterColumns:
        - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
        - {name: Replicas, type: integer, jsonPath: .spec.replicas}
        - {name: Available, type: integer, jsonPath: .status.availableReplicas}
        - {name: URL, type: string, jsonPath: .status.url}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
        - {name: Message, type: string, priority: 1, jsonPath: '.status.conditions[?(@.type=="Ready")].message'}
      schema:
        openAPIV3Schema:
          description: WebApp is a stateless HTTP server, with an address in the cluster.
          type: object
          required: [spec]
          properties:
            metadata:
              type: object
              properties:
                # The Service has the same name.
                name: {type: string, maxLength: 63, pattern: '^[a-z]([-a-z0-9]*[a-z0-9])?$'}
            spec:
              type: object
              required: [image]
              properties:
                image: {type: string, minLength: 1}
                replicas: {type: integer, format: int32, minimum: 0, default: 2}
                port: {type: integer, minimum: 1, maximum: 65535, default: 8080, description: Where the container listens.}
                healthPath: {type: string, pattern: ^/, default: /, description: Answers 200 when a replica can serve.}
                env: {type: object, additionalProperties: {type: string}, default: {}}
                cpu: {type: string, pattern: '^[0-9]+(m|[.][0-9]+)?$', default: 100m, description: What each replica requests.}
                memory: {type: string, pattern: '^[0-9]+[MG]i$', default: 128Mi, description: Each replica's request and limit.}
            status:
              type: object
              properties:
                replicas: {type: integer}
                availableReplicas: {type: integer}
                selector: {type: string}
                url: {type: string}
                # Interlock writes these two.
                observedGeneration: {type: integer, format: int64}
                conditions:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items:
                    type: object
                    required: [type, status]
                    properties:
                      type: {type: string}
                      status: {type: string}
                      reason: {type: string}
                      message: {type: string}
                      observedGeneration: {type: integer, format: int64}
                      lastTransitionTime: {type: string, format: date-time}
