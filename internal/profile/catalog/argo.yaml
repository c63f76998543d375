# Health and sync are reported apart, and an operation may be under way while both look good. No failure is sure, since
# status does not say which generation it is about.
#
# status.sync.comparedTo is the spec that status describes. Argo CD writes it from Go types, which drop some empty values
# and add others, so empty values do not count: in a source, in its tool's options, and in the lists and maps of those.
# An invalid spec is never compared, and has the sync status Unknown.
apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: argo-applications}
spec:
  kinds:
    - {group: argoproj.io, kind: Application}
  ready:
    cel:
      suspended: object.status.health.status == 'Suspended'
      progressing: |-
        has(object.operation) || object.status.?operationState.phase.orValue('') in ['Running', 'Terminating'] ||
        (
          [[dyn(false), dyn(''), dyn([]), dyn({}), dyn(null)]].exists(empty,
            [[
              object.spec.?sources.orValue([]) != [] ? object.spec.sources : [object.spec.?source.orValue({})],
              object.status.sync.comparedTo.?sources.orValue([]) != [] ? object.status.sync.comparedTo.sources :
                [object.status.sync.comparedTo.?source.orValue({})]
            ].map(sources, sources.map(source,
              source.transformMap(field, tool, type(tool) != map ? tool : dyn(
                tool.transformMap(name, option,
                  name == 'valuesObject' ? option :
                  type(option) == list ? dyn(option.map(item, type(item) != map ? item : dyn(item.transformMap(k, v, !(v in empty), v)))) :
                  type(option) == map ? dyn(option.transformMap(key, value, !(value in empty), type(value) != list ? value :
                    dyn(value.map(item, type(item) != map ? item : dyn(item.transformMap(k, v, !(v in empty), v)))))) :
                  option
                ).transformMap(k, v, !(v in empty), v))
              ).transformMap(k, v, !(v in empty), v)))
            ].exists(sides, sides[0] != sides[1])) && !has(object.spec.sourceHydrator) ||
          ['server', 'name', 'namespace'].exists(k, (k == 'namespace' || object.spec.destination[?k].orValue('') != '') &&
            object.spec.destination[?k].orValue('') != object.status.sync.comparedTo.destination[?k].orValue(''))
        ) && object.status.?sync.comparedTo.hasValue() && object.status.sync.status != 'Unknown'
      failing: |-
        object.status.health.status == 'Degraded' ||
        object.status.conditions.exists(c, c.type.endsWith('Error')) ||
        object.status.sync.status != 'Synced' && object.status.operationState.phase in ['Failed', 'Error']
      ready: object.status.health.status == 'Healthy' && object.status.sync.status == 'Synced'
  pause:
    annotation: {key: argocd.argoproj.io/skip-reconcile, value: "true"}
    effect: needs Argo CD 2.7; its status freezes too; an ApplicationSet may remove the annotation
    onDelete: Waits
  children:
    # Objects of the same names here are not its own if it deploys to another cluster.
    - refs: |-
        object.spec.destination.?server.orValue('') in ['https://kubernetes.default.svc', 'https://kubernetes.default.svc/'] ||
        object.spec.destination.?name.orValue('') == 'in-cluster' ?
          object.status.resources.map(r, {'group': r.?group.orValue(''), 'kind': r.kind, 'namespace': r.?namespace.orValue(''), 'name': r.name}) : []
---
# Nothing reconciles these, though their schema may have a status.
apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: argo-configuration}
spec:
  kinds:
    - {group: argoproj.io, kind: AppProject}
    - {group: argoproj.io, kind: AnalysisTemplate}
    - {group: argoproj.io, kind: ClusterAnalysisTemplate}
    - {group: argoproj.io, kind: WorkflowTemplate}
    - {group: argoproj.io, kind: ClusterWorkflowTemplate}
  ready:
    cel:
      ready: "true"
---
# An abort is final. A Rollout that takes its template from a workload can lag behind that workload too. Releases before
# 1.0 have no phase.
apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: argo-rollouts}
spec:
  kinds:
    - {group: argoproj.io, kind: Rollout}
  ready:
    cel:
      suspended: object.spec.paused || size(object.status.pauseConditions) > 0
      progressing: |-
        object.metadata.?annotations['rollout.argoproj.io/workload-generation'].orValue('') !=
          object.status.?workloadObservedGeneration.orValue('') && has(object.spec.workloadRef)
      failed: object.status.abort
      failing: |-
        object.status.phase == 'Degraded' ||
        object.status.conditions.exists(c, c.type == 'InvalidSpec' && c.status == 'True') ||
        object.status.conditions.exists(c, c.type == 'Progressing' && c.status == 'False' && c.reason == 'ProgressDeadlineExceeded')
      ready: |-
        has(object.status.phase) ? object.status.phase == 'Healthy' :
        [object.status.replicas, object.status.updatedReplicas, object.status.availableReplicas].all(n,
          n == object.spec.?replicas.orValue(1))
  pause:
    field: {path: spec.paused, value: true}
    # A blue-green Rollout starts the new Pods even while it is paused.
    when: |-
      !object.?spec.strategy.blueGreen.hasValue()
    freezes: [Create, Update]
    effect: stops rollouts only; it still scales
    confirmed: |-
      object.status.phase == 'Paused' && string(object.status.observedGeneration) == string(object.metadata.generation)
---
# These run once: Running is not done, and every other end than success is final.
apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: argo-runs}
spec:
  kinds:
    - {group: argoproj.io, kind: AnalysisRun}
    - {group: argoproj.io, kind: Experiment}
    - {group: argoproj.io, kind: Workflow}
  ready:
    cel:
      failed: object.status.phase in ['Failed', 'Error', 'Inconclusive']
      ready: object.status.phase in ['Succeeded', 'Successful']
      message: |-
        object.status.phase + ': ' + object.status.message
---
# Like a CronJob, it is in effect once it exists. Its conditions report only errors.
apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: argo-cron-workflows}
spec:
  kinds:
    - {group: argoproj.io, kind: CronWorkflow}
  ready:
    cel:
      failing: |-
        object.status.conditions.exists(c, c.type == 'SpecError' && c.status == 'True') ||
        object.status.conditions.exists(c, c.type == 'SubmissionError' && c.status == 'True')
      ready: "true"
  pause:
    field: {path: spec.suspend, value: true}
    effect: starts no new Workflows
---
# Ready says only that the controller ran. A change has arrived once each branch's active commit is the proposed one,
# and the same in every environment.
apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: argo-promoter}
spec:
  kinds:
    - {group: promoter.argoproj.io, kind: ChangeTransferPolicy}
    - {group: promoter.argoproj.io, kind: PromotionStrategy}
  ready:
    cel:
      failing: object.status.conditions.exists(c, c.type == 'Ready' && c.status == 'False')
      ready: |-
        object.status.conditions.exists(c, c.type == 'Ready' && string(c.status).lowerAscii() == 'true') &&
        [object.kind == 'PromotionStrategy' ? object.status.environments : [object.status]].all(l, size(l) > 0 &&
          l.all(e, e.active.dry.sha != '' && e.active.dry.sha == e.proposed.dry.sha && e.active.dry.sha == l[0].active.dry.sha))
      message: |-
        object.status.conditions.filter(c, c.type == 'Ready').map(c, c.status == 'False' ? c.message :
          'is done once every active commit is the proposed one')[0]
---
# Its phase is the news that it delivers, and Ready says that it has delivered it.
apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: argo-promoter-commit-statuses}
spec:
  kinds: [{group: promoter.argoproj.io, kind: CommitStatus}]
  ready:
    cel:
      failing: object.status.conditions.exists(c, c.type == 'Ready' && c.status == 'False')
      ready: object.status.conditions.exists(c, c.type == 'Ready' && string(c.status).lowerAscii() == 'true')
---
# It is Ready even if its selector finds no Application, and then checks nothing.
apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: argo-promoter-checks}
spec:
  kinds: [{group: promoter.argoproj.io, kind: ArgoCDCommitStatus}]
  ready:
    cel:
      failing: |-
        object.status.conditions.exists(c, c.type == 'Ready' && c.status == 'False') ||
        size(object.status.applicationsSelected) == 0 || object.status.applicationsSelected.exists(a, a.phase == 'failure')
      ready: |-
        object.status.conditions.exists(c, c.type == 'Ready' && string(c.status).lowerAscii() == 'true') &&
        object.status.applicationsSelected.all(a, a.phase == 'success')
---
apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: argo-workflows}
spec:
  kinds: [{group: argoproj.io, kind: Workflow}]
  pause:
    field: {path: spec.suspend, value: true}
    when: |-
      !(object.?status.phase.orValue('') in ['Succeeded', 'Failed', 'Error'])
    effect: starts no new steps
