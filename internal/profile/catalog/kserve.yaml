apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: kserve}
spec:
  kinds: [{group: serving.kserve.io, kind: InferenceService}]
  stop:
    annotation: {key: serving.kserve.io/stop, value: "true"}
    effect: stops serving the model
