# For "promtool test rules". There is a sample each minute. In each test the trouble starts at once and later ends,
# and the alert must be quiet a minute early, fire on time, and be quiet again. The other series must never make it fire.
rule_files: [rules.yaml]
tests:
  - name: OpenStackNodesStuck
    interval: 1m
    input_series:
      - {series: 'cloudprovider_openstack_nodes_stuck{namespace="kube-system", reason="ServerNotFound"}', values: 2+0x40 0+0x10}
      - {series: 'cloudprovider_openstack_nodes_stuck{namespace="kube-system", reason="NoInternalIP"}', values: 0+0x50}
      - {series: 'cloudprovider_openstack_nodes_stuck{namespace="other", reason="NoInternalIP"}', values: 1+0x50}
    alert_rule_test:
      - {alertname: OpenStackNodesStuck, eval_time: 9m}
      - alertname: OpenStackNodesStuck
        eval_time: 10m
        exp_alerts:
          - exp_labels: {namespace: kube-system, severity: warning, reason: ServerNotFound}
            exp_annotations:
              summary: Nodes cannot be initialized, or the API server refuses writes to them.
              description: "2 Nodes are stuck. See: kubectl get events -A --field-selector reason=ServerNotFound"
              runbook_url: page#openstacknodesstuck
      - {alertname: OpenStackNodesStuck, eval_time: 45m}

  - name: OpenStackCredentialsRefused
    interval: 1m
    input_series:
      - {series: 'cloudprovider_openstack_credentials_refused{namespace="kube-system", pod="a"}', values: 1+0x40 0+0x10}
      - {series: 'cloudprovider_openstack_credentials_refused{namespace="kube-system", pod="b"}', values: 0+0x50}
      - {series: 'cloudprovider_openstack_credentials_refused{namespace="other"}', values: 1+0x50}
    alert_rule_test:
      - {alertname: OpenStackCredentialsRefused, eval_time: 4m}
      - alertname: OpenStackCredentialsRefused
        eval_time: 5m
        exp_alerts:
          - exp_labels: {namespace: kube-system, severity: critical}
            exp_annotations:
              summary: Keystone refuses the cloud controller's credentials.
              description: "No Node can join until the Secret is corrected. The controller's log has Keystone's answer."
              runbook_url: page#openstackcredentialsrefused
      - {alertname: OpenStackCredentialsRefused, eval_time: 45m}

  - name: OpenStackConfigurationRejected
    interval: 1m
    input_series:
      - {series: 'cloudprovider_openstack_config_last_reload_successful{namespace="kube-system", pod="a"}', values: 0+0x40 1+0x10}
      - {series: 'cloudprovider_openstack_config_last_reload_successful{namespace="kube-system", pod="b"}', values: 1+0x50}
      - {series: 'cloudprovider_openstack_config_last_reload_successful{namespace="other"}', values: 0+0x50}
    alert_rule_test:
      - {alertname: OpenStackConfigurationRejected, eval_time: 9m}
      - alertname: OpenStackConfigurationRejected
        eval_time: 10m
        exp_alerts:
          - exp_labels: {namespace: kube-system, severity: warning}
            exp_annotations:
              summary: The new cloud configuration does not work.
              description: "The last good one is in use, and will be lost at the next restart. The controller's log says why."
              runbook_url: page#openstackconfigurationrejected
      - {alertname: OpenStackConfigurationRejected, eval_time: 45m}

  - name: OpenStackNodeDeletionsWithheld
    interval: 1m
    input_series:
      - {series: 'cloudprovider_openstack_node_deletions_withheld{namespace="kube-system", cause="TooManyMissing"}', values: 3+0x40 0+0x10}
      - {series: 'cloudprovider_openstack_node_deletions_withheld{namespace="kube-system", cause="Protected"}', values: 1+0x50}
    alert_rule_test:
      - {alertname: OpenStackNodeDeletionsWithheld, eval_time: 14m}
      - alertname: OpenStackNodeDeletionsWithheld
        eval_time: 15m
        exp_alerts:
          - exp_labels: {namespace: kube-system, severity: warning, cause: TooManyMissing}
            exp_annotations:
              summary: Nodes that are not ready are kept for want of proof that their servers are gone, or because their deletion is refused.
              description: "3 Nodes, cause TooManyMissing. See: kubectl get events -A --field-selector type=Warning,involvedObject.kind=Node"
              runbook_url: page#openstacknodedeletionswithheld
      - {alertname: OpenStackNodeDeletionsWithheld, eval_time: 45m}

  - name: OpenStackQuorumOnOneHypervisor
    interval: 1m
    input_series:
      - {series: 'cloudprovider_openstack_hypervisor_quorum_nodes{namespace="kube-system", host_id="h1"}', values: 2+0x40 0+0x10}
    alert_rule_test:
      - {alertname: OpenStackQuorumOnOneHypervisor, eval_time: 29m}
      - alertname: OpenStackQuorumOnOneHypervisor
        eval_time: 30m
        exp_alerts:
          - exp_labels: {namespace: kube-system, severity: warning, host_id: h1}
            exp_annotations:
              summary: One hypervisor's failure would take the control plane's quorum.
              description: "Host ID h1. See: kubectl get events -A --field-selector reason=QuorumOnOneHypervisor"
              runbook_url: page#openstackquorumononehypervisor
      - {alertname: OpenStackQuorumOnOneHypervisor, eval_time: 45m}

  - name: OpenStackHypervisorSuspected
    interval: 1m
    input_series:
      - {series: 'cloudprovider_openstack_hypervisor_suspected_nodes{namespace="kube-system", host_id="h1"}', values: 4+0x40 0+0x10}
    alert_rule_test:
      - {alertname: OpenStackHypervisorSuspected, eval_time: 0m}
      - alertname: OpenStackHypervisorSuspected
        eval_time: 1m
        exp_alerts:
          - exp_labels: {namespace: kube-system, severity: critical, host_id: h1}
            exp_annotations:
              summary: All the Nodes of one hypervisor have stopped reporting. The Event says whether it could be their zone.
              description: "4 Nodes, host ID h1. See: kubectl get events -A --field-selector reason=HypervisorSuspected"
              runbook_url: page#openstackhypervisorsuspected
      - {alertname: OpenStackHypervisorSuspected, eval_time: 45m}

  - name: OpenStackOutOfServiceTaintHeld
    interval: 1m
    input_series:
      - {series: 'cloudprovider_openstack_out_of_service_held{namespace="kube-system", cause="NotProven"}', values: 1+0x40 0+0x10}
      - {series: 'cloudprovider_openstack_out_of_service_held{namespace="kube-system", cause="Spared"}', values: 1+0x50}
    alert_rule_test:
      - {alertname: OpenStackOutOfServiceTaintHeld, eval_time: 9m}
      - alertname: OpenStackOutOfServiceTaintHeld
        eval_time: 10m
        exp_alerts:
          - exp_labels: {namespace: kube-system, severity: warning, cause: NotProven}
            exp_annotations:
              summary: Nodes that are down do not get the out-of-service taint, or it cannot be written.
              description: "1 Nodes, cause NotProven. See: kubectl get events -A --field-selector type=Warning,involvedObject.kind=Node"
              runbook_url: page#openstackoutofservicetaintheld
      - {alertname: OpenStackOutOfServiceTaintHeld, eval_time: 45m}

  - name: OpenStackServicesNotReady
    interval: 1m
    input_series:
      - {series: 'cloudprovider_openstack_services{namespace="kube-system", condition="LoadBalancerReady", status="False", reason="EnsuringLoadBalancer"}', values: 2+0x7 stale}
      - {series: 'cloudprovider_openstack_services{namespace="kube-system", condition="LoadBalancerReady", status="False", reason="CloudQuotaExceeded"}', values: _x8 2+0x32 stale}
      - {series: 'cloudprovider_openstack_services{namespace="kube-system", condition="LoadBalancerReady", status="Unknown"}', values: _x12 1+0x28 stale}
      - {series: 'cloudprovider_openstack_services{namespace="kube-system", condition="LoadBalancerReady", status="False", reason="LoadBalancerPaused"}', values: 1+0x50}
      - {series: 'cloudprovider_openstack_services{namespace="kube-system", condition="LoadBalancerReady", status="True", reason="EnsuredLoadBalancer"}', values: 1+0x50}
      - {series: 'cloudprovider_openstack_services{namespace="kube-system", condition="LoadBalancerDegraded", status="False", reason="EnsuredLoadBalancer"}', values: 1+0x50}
    alert_rule_test:
      - {alertname: OpenStackServicesNotReady, eval_time: 14m}
      - alertname: OpenStackServicesNotReady
        eval_time: 15m
        exp_alerts:
          - exp_labels: {namespace: kube-system, severity: warning}
            exp_annotations:
              summary: Services of type LoadBalancer have no load balancer that serves.
              description: "3 Services. See: kubectl get events -A --field-selector type=Warning,involvedObject.kind=Service"
              runbook_url: page#openstackservicesnotready
      - {alertname: OpenStackServicesNotReady, eval_time: 45m}

  - name: OpenStackServicesDegraded
    interval: 1m
    input_series:
      - {series: 'cloudprovider_openstack_services{namespace="kube-system", condition="LoadBalancerDegraded", status="True", reason="LoadBalancerNoHealthyMembers"}', values: 2+0x40 stale}
      - {series: 'cloudprovider_openstack_services{namespace="kube-system", condition="LoadBalancerDegraded", status="True", reason="LoadBalancerPaused"}', values: 1+0x50}
      - {series: 'cloudprovider_openstack_services{namespace="kube-system", condition="LoadBalancerDegraded", status="False", reason="EnsuredLoadBalancer"}', values: 1+0x50}
      - {series: 'cloudprovider_openstack_services{namespace="kube-system", condition="LoadBalancerReady", status="True", reason="EnsuredLoadBalancer"}', values: 1+0x50}
    alert_rule_test:
      - {alertname: OpenStackServicesDegraded, eval_time: 14m}
      - alertname: OpenStackServicesDegraded
        eval_time: 15m
        exp_alerts:
          - exp_labels: {namespace: kube-system, severity: warning, reason: LoadBalancerNoHealthyMembers}
            exp_annotations:
              summary: Services have an address, but their load balancers are not as they ask.
              description: "2 Services. See: kubectl get events -A --field-selector reason=LoadBalancerNoHealthyMembers"
              runbook_url: page#openstackservicesdegraded
      - {alertname: OpenStackServicesDegraded, eval_time: 45m}

  - name: OpenStackRoutesFailing
    interval: 1m
    input_series:
      - {series: 'cloudprovider_openstack_routes_failing{namespace="kube-system", reason="RouteLimitReached"}', values: 5+0x40 0+0x10}
    alert_rule_test:
      - {alertname: OpenStackRoutesFailing, eval_time: 9m}
      - alertname: OpenStackRoutesFailing
        eval_time: 10m
        exp_alerts:
          - exp_labels: {namespace: kube-system, severity: warning, reason: RouteLimitReached}
            exp_annotations:
              summary: The pods of some Nodes cannot be routed to.
              description: "5 Nodes. See: kubectl get events -A --field-selector reason=RouteLimitReached"
              runbook_url: page#openstackroutesfailing
      - {alertname: OpenStackRoutesFailing, eval_time: 45m}

  - name: OpenStackControllerAbsent
    interval: 1m
    input_series:
      - {series: 'cloudprovider_openstack_build_info{namespace="kube-system", version="v1"}', values: _x41 1+0x10}
      - {series: 'cloudprovider_openstack_build_info{namespace="other", version="v1"}', values: 1+0x50}
    alert_rule_test:
      - {alertname: OpenStackControllerAbsent, eval_time: 9m}
      - alertname: OpenStackControllerAbsent
        eval_time: 10m
        exp_alerts:
          - exp_labels: {namespace: kube-system, severity: critical}
            exp_annotations:
              summary: Prometheus gets no metrics from the cloud controller.
              description: "Either no pod runs or none can be scraped. No other alert of this group can fire."
              runbook_url: page#openstackcontrollerabsent
      - {alertname: OpenStackControllerAbsent, eval_time: 45m}

  - name: OpenStackControllerHasNoLeader
    interval: 1m
    input_series:
      - {series: 'leader_election_master_status{namespace="kube-system", name="cloud-controller-manager", pod="a"}', values: 0+0x40 1+0x10}
      - {series: 'leader_election_master_status{namespace="kube-system", name="cloud-controller-manager", pod="b"}', values: 0+0x50}
      - {series: 'leader_election_master_status{namespace="kube-system", name="kube-scheduler"}', values: 1+0x50}
    alert_rule_test:
      - {alertname: OpenStackControllerHasNoLeader, eval_time: 4m}
      - alertname: OpenStackControllerHasNoLeader
        eval_time: 5m
        exp_alerts:
          - exp_labels: {namespace: kube-system, severity: critical}
            exp_annotations:
              summary: None of the cloud controller's pods holds the Lease.
              description: "No Node is initialized and no load balancer is updated, unless another controller holds it."
              runbook_url: page#openstackcontrollerhasnoleader
      - {alertname: OpenStackControllerHasNoLeader, eval_time: 45m}
