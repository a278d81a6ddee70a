//go:build chart

package manifests

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/openstack-ccm/openstack-ccm/internal/permissions"
	"github.com/openstack-ccm/openstack-ccm/test/cluster"
)

const (
	occmChart = "testdata/occm-chart"
	account   = "system:serviceaccount:kube-system:cloud-controller-manager"
)

// release is the Helm release "ccm" in kube-system.
type release struct{ cluster.T }

func (r release) helm(values string, args ...string) string {
	r.Helper()
	return r.Exec(values, "helm", append(args, "--namespace=kube-system")...)
}

func (r release) daemonSet() appsv1.DaemonSet {
	r.Helper()
	sets, err := r.Client.AppsV1().DaemonSets("kube-system").List(r.Context(), metav1.ListOptions{})
	require.NoError(r, err)
	require.Len(r, sets.Items, 1)
	return sets.Items[0]
}

func (r release) mayReadSecrets() bool {
	r.Helper()
	missing, err := permissions.Missing(r.Context(), r.Client, account, []permissions.Permission{{Verb: "list", Resource: "secrets"}})
	require.NoError(r, err)
	return len(missing) == 0
}

func TestAReleaseOfOCCMsChartIsUpgradedInPlaceAndRolledBack(t *testing.T) {
	t.Parallel()
	c := withMonitoringCRDs(t)
	chart := path("manifests", "chart")
	for name, args := range map[string][]string{
		"with the same file":  {"--reset-values", "--values=-"},
		"with no flags":       nil,
		"with --reuse-values": {"--reuse-values"},
	} {
		// The cases share the release's names, so they take turns.
		t.Run(name, func(t *testing.T) {
			r := release{cluster.T{T: t, Cluster: c.Cluster}}
			r.helm(occmValues(t), "install", "ccm", occmChart, "--values=-")
			defer r.helm("", "uninstall", "ccm")
			before := r.daemonSet()
			require.True(t, r.mayReadSecrets())

			notes := r.helm(occmValues(t), append([]string{"upgrade", "ccm", chart}, args...)...)
			after := r.daemonSet()
			pod := after.Spec.Template.Spec
			assert.Equal(t, before.UID, after.UID)
			require.Len(t, pod.Containers, 1)
			assert.Equal(t, ourImage, pod.Containers[0].Image)
			assert.Equal(t, "prod", flagOf(pod.Containers[0], "--cluster-name"))
			assert.Equal(t, "10.244.0.0/16", flagOf(pod.Containers[0], "--cluster-cidr"))
			assert.Contains(t, hostMounts(pod), hostPKI)
			assert.Contains(t, r.Kubectl("", "get", "secret", "cloud-config", "--namespace=kube-system", `--template={{index .data "cloud.conf" | base64decode}}`), "cloud-ca.pem")
			assert.False(t, r.mayReadSecrets())
			assert.Contains(t, notes, "rollout status daemonset/occm")
			assert.Contains(t, notes, "needs the cluster's DNS")

			r.helm("", "rollback", "ccm")
			assert.Equal(t, before.Spec.Template, r.daemonSet().Spec.Template)
			assert.True(t, r.mayReadSecrets())
		})
	}
}

func TestAnUpgradeFindsTheHostsCAInASecretOfTheUsersAndSaysWhichImageRuns(t *testing.T) {
	t.Parallel()
	r := release{cluster.ForTest(t)}
	r.Kubectl("", "create", "secret", "generic", "cloud-config", "--namespace=kube-system", "--from-literal=cloud.conf=[Global]\nca-file=/etc/kubernetes/pki/ca.pem\n")
	r.helm("", "install", "ccm", occmChart, "--set=secret.create=false,image.tag=v1.36.0,image.repository=registry.k8s.io/provider-os/openstack-cloud-controller-manager")

	assert.Contains(t, r.helm("", "upgrade", "ccm", path("manifests", "chart")), "They name OCCM's image")
	pod := r.daemonSet().Spec.Template.Spec
	assert.Equal(t, ourImage, pod.Containers[0].Image)
	assert.Equal(t, []string{hostPKI}, hostMounts(pod))

	assert.Contains(t, r.helm("", "upgrade", "ccm", path("manifests", "chart"), "--reuse-values", "--set=image.repository=registry.example.com/ccm"), "looks like a version of OCCM")
	assert.NotContains(t, r.helm("", "upgrade", "ccm", path("manifests", "chart"), "--reuse-values", "--set=image.tag=v1"), "WARNING")
	assert.Equal(t, "registry.example.com/ccm:v1", r.daemonSet().Spec.Template.Spec.Containers[0].Image)
}
