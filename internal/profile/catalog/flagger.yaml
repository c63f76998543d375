# Initialized is where a Canary rests until its first change. A failed analysis is rolled back and not tried again, but
# the phase stays until Flagger notices the next change, so it does not end a wait.
apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: flagger}
spec:
  kinds:
    - {group: flagger.app, kind: Canary}
  ready:
    cel:
      failing: object.status.phase == 'Failed'
      ready: object.status.phase in ['Initialized', 'Succeeded']
  pause:
    field: {path: spec.suspend, value: true}
    freezes: [Create, Update]
    effect: stops rollouts only, even in the middle of an analysis
