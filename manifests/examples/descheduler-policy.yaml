# A policy file for the descheduler (sigs.k8s.io/descheduler). When a migration
# changes a Node's host label, it evicts pods until their spread constraints hold
# again. Evictions respect PodDisruptionBudgets.
apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
profiles:
  - name: spread-over-hypervisors
    pluginConfig:
      - name: DefaultEvictor
        args:
          nodeFit: true
      - name: RemovePodsViolatingTopologySpreadConstraint
        args:
          constraints: [DoNotSchedule]
    plugins:
      balance:
        enabled: [RemovePodsViolatingTopologySpreadConstraint]
