//go:build chart

// These tests install the chart with values other than its defaults, so they need
// helm. "make test-chart" selects them by the start of their names, TestChart.

package integration

import (
	"fmt"
	"regexp"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/openstack-ccm/openstack-ccm/test/cluster"
)

func (w *world) installChart(values string) {
	rendered, err := cluster.Render(values, "--set=secret.create=false")
	require.NoError(w, err)
	w.Kubectl(rendered, "apply", "--filename=-")
}

func TestChartAllowsEveryKindOfWriteWithAnAccountPerController(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.installChart("useServiceAccountCredentials: true")
	w.writesEverything([]string{"--use-service-account-credentials=true"})
}

func TestChartLetsMembersFollowPodsWithAnAccountPerController(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.installChart("useServiceAccountCredentials: true")
	w.exposeWithPod()
	w.startAsAccount("", "--use-service-account-credentials=true")
	w.awaitMembers("a", "b_backup")
}

func TestChartLetsTheOutOfServiceTaintWaitForOldPodsWithAnAccountPerController(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.installChart("{useServiceAccountCredentials: true, outOfServicePermissions: true}")
	w.startAsAccount(outOfServiceOn, "--use-service-account-credentials=true")
	assert.Contains(t, w.taintsAndLifts(w.waitsForTheOldPod), "old pods and attachments are gone")
}

func TestChartRightsThatTakeAFlagGetDoctorsWarning(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.installChart("useServiceAccountCredentials: true")
	assert.Regexp(t, `warning +permissions .*\n.*--use-service-account-credentials`, w.operate(2, "doctor", "--cloud-config", w.configure("")))
}

func TestChartLeaderMigrationHoldsBackWhatTheInTreeProviderRuns(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.installChart("leaderMigration: true")
	w.Kubectl(inTreeLease, "apply", "--filename=-")
	server := w.boot("a")
	w.Register("a")
	controller := w.startAsAccount("", "--enable-leader-migration=true")
	w.Node("a", cluster.IsInitialized)
	migrated := []string{"service-lb-controller", "node-route-controller", "cloud-node-lifecycle-controller"}
	for _, name := range migrated {
		assert.NotContains(t, controller.Log(), `Starting "`+name)
	}

	w.Kubectl("", "delete", "lease", "cloud-provider-extraction-migration", "--namespace=kube-system")
	for _, name := range migrated {
		w.AwaitLog(controller, `Starting "`+name)
	}
	w.cloud.Delete(server.ID)
	w.AwaitDeletion("a")
	assert.Contains(t, controller.Log(), "has all the permissions")
}

const inTreeLease = `
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata: {name: cloud-provider-extraction-migration, namespace: kube-system}
spec: {holderIdentity: kube-controller-manager, leaseDurationSeconds: 3600}
`

// The chart's alerts add up what all the replicas serve, so only the leader may count Services.
func TestChartAlertsFindTheirMetricsOnTheLeaderAndOnAStandby(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.Register(w.boot("a").Name, cluster.Ready)
	leaderArgs, getFromLeader := w.servingArgs()
	w.start("", leaderArgs...)
	w.Node("a", cluster.IsInitialized)
	standbyArgs, getFromStandby := w.servingArgs()
	standby := w.start("", standbyArgs...)
	awaitServices := func(want ...string) {
		assert.EventuallyWithT(t, func(t *assert.CollectT) {
			assert.ElementsMatch(t, want, regexp.MustCompile(`(?m)^cloudprovider_openstack_services\{.*`).FindAllString(getFromLeader("/metrics"), -1))
		}, time.Minute, 200*time.Millisecond)
	}

	w.Expose("web")
	w.Expose("refused", cluster.Ports("81"), cluster.With("connection-limit", "many"))
	awaitServices(
		`cloudprovider_openstack_services{condition="LoadBalancerReady",reason="EnsuredLoadBalancer",status="True"} 1`,
		`cloudprovider_openstack_services{condition="LoadBalancerDegraded",reason="EnsuredLoadBalancer",status="False"} 1`,
		`cloudprovider_openstack_services{condition="LoadBalancerReady",reason="LoadBalancerInvalidSetting",status="False"} 1`,
		`cloudprovider_openstack_services{condition="LoadBalancerDegraded",reason="LoadBalancerInvalidSetting",status="False"} 1`,
	)

	printed, _, _, err := cluster.Operate("", "--version")
	require.NoError(t, err)
	buildInfo := fmt.Sprintf(`cloudprovider_openstack_build_info{go_version=%q,version=%q} 1`, runtime.Version(), strings.Fields(printed)[1])
	w.AwaitLog(standby, "leader lease")
	for isLeader, metrics := range []string{getFromStandby("/metrics"), getFromLeader("/metrics")} {
		assert.Contains(t, metrics, buildInfo)
		assert.Contains(t, metrics, "\ncloudprovider_openstack_config_last_reload_successful 1")
		assert.Contains(t, metrics, fmt.Sprint(`leader_election_master_status{name="cloud-controller-manager"} `, isLeader))
	}
	assert.NotContains(t, getFromStandby("/metrics"), "cloudprovider_openstack_services{")

	w.Withdraw("web", "refused")
	awaitServices()
}
