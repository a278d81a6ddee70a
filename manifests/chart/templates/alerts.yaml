{{- if (.Values.prometheusRule).enabled }}
{{- $ours := printf "namespace=%q" .Release.Namespace }}
{{- $runbook := .Values.prometheusRule.runbookURL | default "https://github.com/openstack-ccm/openstack-ccm/blob/main/docs/troubleshooting.md" }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "ccm.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  {{- include "ccm.annotations" . }}
  labels: {{ include "ccm.overlay" (list .Values.prometheusRule.labels) }}
spec:
  groups:
    - name: {{ include "ccm.name" . }}
      rules:
        - alert: OpenStackNodesStuck
          expr: max by (namespace, reason) (cloudprovider_openstack_nodes_stuck{ {{- $ours -}} }) > 0
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: Nodes cannot be initialized, or the API server refuses writes to them.
            description: "{{`{{ $value }} Nodes are stuck. See: kubectl get events -A --field-selector reason={{ $labels.reason }}`}}"
            runbook_url: {{ print $runbook "#openstacknodesstuck" | quote }}
        - alert: OpenStackCredentialsRefused
          expr: max by (namespace) (cloudprovider_openstack_credentials_refused{ {{- $ours -}} }) > 0
          for: 5m
          labels: {severity: critical}
          annotations:
            summary: Keystone refuses the cloud controller's credentials.
            description: No Node can join until the Secret is corrected. The controller's log has Keystone's answer.
            runbook_url: {{ print $runbook "#openstackcredentialsrefused" | quote }}
        - alert: OpenStackConfigurationRejected
          expr: min by (namespace) (cloudprovider_openstack_config_last_reload_successful{ {{- $ours -}} }) == 0
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: The new cloud configuration does not work.
            description: The last good one is in use, and will be lost at the next restart. The controller's log says why.
            runbook_url: {{ print $runbook "#openstackconfigurationrejected" | quote }}
        - alert: OpenStackNodeDeletionsWithheld
          expr: max by (namespace, cause) (cloudprovider_openstack_node_deletions_withheld{ {{- $ours }}, cause!="Protected"}) > 0
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: Nodes that are not ready are kept for want of proof that their servers are gone, or because their deletion is refused.
            description: "{{`{{ $value }} Nodes, cause {{ $labels.cause }}. See: kubectl get events -A --field-selector type=Warning,involvedObject.kind=Node`}}"
            runbook_url: {{ print $runbook "#openstacknodedeletionswithheld" | quote }}
        - alert: OpenStackQuorumOnOneHypervisor
          expr: max by (namespace, host_id) (cloudprovider_openstack_hypervisor_quorum_nodes{ {{- $ours -}} }) > 0
          for: 30m
          labels: {severity: warning}
          annotations:
            summary: One hypervisor's failure would take the control plane's quorum.
            description: "{{`Host ID {{ $labels.host_id }}. See: kubectl get events -A --field-selector reason=QuorumOnOneHypervisor`}}"
            runbook_url: {{ print $runbook "#openstackquorumononehypervisor" | quote }}
        - alert: OpenStackHypervisorSuspected
          expr: max by (namespace, host_id) (cloudprovider_openstack_hypervisor_suspected_nodes{ {{- $ours -}} }) > 0
          for: 1m
          labels: {severity: critical}
          annotations:
            summary: All the Nodes of one hypervisor have stopped reporting. The Event says whether it could be their zone.
            description: "{{`{{ $value }} Nodes, host ID {{ $labels.host_id }}. See: kubectl get events -A --field-selector reason=HypervisorSuspected`}}"
            runbook_url: {{ print $runbook "#openstackhypervisorsuspected" | quote }}
        - alert: OpenStackOutOfServiceTaintHeld
          expr: max by (namespace, cause) (cloudprovider_openstack_out_of_service_held{ {{- $ours }}, cause!="Spared"}) > 0
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: Nodes that are down do not get the out-of-service taint, or it cannot be written.
            description: "{{`{{ $value }} Nodes, cause {{ $labels.cause }}. See: kubectl get events -A --field-selector type=Warning,involvedObject.kind=Node`}}"
            runbook_url: {{ print $runbook "#openstackoutofservicetaintheld" | quote }}
        - alert: OpenStackServicesNotReady
          expr: max by (namespace) (sum without (reason, status) (cloudprovider_openstack_services{ {{- $ours }}, condition="LoadBalancerReady", status!="True", reason!="LoadBalancerPaused"})) > 0
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: Services of type LoadBalancer have no load balancer that serves.
            description: "{{`{{ $value }} Services. See: kubectl get events -A --field-selector type=Warning,involvedObject.kind=Service`}}"
            runbook_url: {{ print $runbook "#openstackservicesnotready" | quote }}
        - alert: OpenStackServicesDegraded
          expr: max by (namespace, reason) (cloudprovider_openstack_services{ {{- $ours }}, condition="LoadBalancerDegraded", status="True", reason!="LoadBalancerPaused"}) > 0
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: Services have an address, but their load balancers are not as they ask.
            description: "{{`{{ $value }} Services. See: kubectl get events -A --field-selector reason={{ $labels.reason }}`}}"
            runbook_url: {{ print $runbook "#openstackservicesdegraded" | quote }}
        - alert: OpenStackRoutesFailing
          expr: max by (namespace, reason) (cloudprovider_openstack_routes_failing{ {{- $ours -}} }) > 0
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: The pods of some Nodes cannot be routed to.
            description: "{{`{{ $value }} Nodes. See: kubectl get events -A --field-selector reason={{ $labels.reason }}`}}"
            runbook_url: {{ print $runbook "#openstackroutesfailing" | quote }}
        - alert: OpenStackControllerAbsent
          expr: absent(cloudprovider_openstack_build_info{ {{- $ours -}} })
          for: 10m
          labels: {severity: critical}
          annotations:
            summary: Prometheus gets no metrics from the cloud controller.
            description: Either no pod runs or none can be scraped. No other alert of this group can fire.
            runbook_url: {{ print $runbook "#openstackcontrollerabsent" | quote }}
        - alert: OpenStackControllerHasNoLeader
          expr: max by (namespace) (leader_election_master_status{ {{- $ours }}, name={{ (include "ccm.flags" . | fromJson).leaseName | quote }}}) == 0
          for: 5m
          labels: {severity: critical}
          annotations:
            summary: None of the cloud controller's pods holds the Lease.
            description: No Node is initialized and no load balancer is updated, unless another controller holds it.
            runbook_url: {{ print $runbook "#openstackcontrollerhasnoleader" | quote }}
{{- end }}
