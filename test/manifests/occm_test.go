//go:build chart

package manifests

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/openstack-ccm/openstack-ccm/internal/permissions"
	"github.com/openstack-ccm/openstack-ccm/test/cluster"
)

const (
	ourImage = "localhost/openstack-cloud-controller-manager:dev"
	hostPKI  = "/etc/kubernetes/pki"
)

func occmDefaults(t *testing.T) string {
	return read(t, "test/manifests/testdata/occm-chart/values.yaml")
}
func occmValues(t *testing.T) string { return read(t, "test/manifests/testdata/occm-values.yaml") }

func containerOf(t *testing.T, values string) v1.Container {
	t.Helper()
	return podOf(t, render(t, login+values)).Containers[0]
}

// hostMounts returns where the controller sees each directory of the host.
func hostMounts(pod v1.PodSpec) (paths []string) {
	for _, volume := range pod.Volumes {
		for _, mount := range pod.Containers[0].VolumeMounts {
			if volume.HostPath != nil && mount.Name == volume.Name && mount.MountPath == volume.HostPath.Path && mount.ReadOnly {
				paths = append(paths, mount.MountPath)
			}
		}
	}
	return paths
}

func TestACopyOfOCCMsDefaultsWorks(t *testing.T) {
	t.Parallel()
	manifest, err := cluster.Render(occmDefaults(t), "--set=secret.create=false")
	require.NoError(t, err)
	pod := podOf(t, manifest)
	container := pod.Containers[0]
	assert.Equal(t, ourImage, container.Image, "the default of image.repository is in Chart.yaml too")
	assert.Equal(t, ourImage, containerOf(t, "").Image)
	assert.Equal(t, "cloud-node,cloud-node-lifecycle,route,service", flagOf(container, "--controllers"))
	assert.Equal(t, "2", flagOf(container, "--v"))
	assert.Equal(t, v1.DNSClusterFirst, pod.DNSPolicy)
	assert.Empty(t, pod.PriorityClassName)
	assert.Equal(t, map[string]string{"node-role.kubernetes.io/control-plane": ""}, pod.NodeSelector)
	assert.Contains(t, hostMounts(pod), hostPKI)

	ours := podOf(t, render(t, login))
	assert.Equal(t, ours.SecurityContext, pod.SecurityContext)
	assert.Equal(t, ours.Containers[0].SecurityContext, container.SecurityContext)
	assert.Equal(t, ours.Containers[0].LivenessProbe, container.LivenessProbe)
}

func TestEachOfOCCMsValuesTakesEffect(t *testing.T) {
	t.Parallel()
	manifest := render(t, occmValues(t))
	set := only[*appsv1.DaemonSet](t, manifest)
	pod := set.Spec.Template.Spec
	container := pod.Containers[0]

	assert.Equal(t, "occm", set.Name)
	assert.Equal(t, map[string]string{"app": "occm", "component": "controllermanager", "release": "ccm"}, set.Spec.Selector.MatchLabels)
	assert.Equal(t, map[string]string{"app": "occm", "component": "controllermanager", "release": "ccm", "logs": "kept"}, set.Spec.Template.Labels)
	assert.Equal(t, set.Spec.Selector.MatchLabels, only[*v1.Service](t, manifest).Spec.Selector)
	assert.Equal(t, map[string]string{"team": "platform", "tier": "pod"}, set.Spec.Template.Annotations)
	assert.Equal(t, v1.DNSClusterFirstWithHostNet, pod.DNSPolicy)
	assert.Equal(t, "10.244.0.0/16", flagOf(container, "--cluster-cidr"))
	assert.Equal(t, "prod-ccm", flagOf(container, "--user-agent"))
	assert.Equal(t, []v1.EnvVar{{Name: "OS_CCM_REGIONAL", Value: "true"}}, container.Env)
	assert.Equal(t, []string{hostPKI}, hostMounts(pod))

	require.Len(t, pod.InitContainers, 1)
	assert.Equal(t, &v1.SecurityContext{RunAsUser: new(int64(0)), RunAsNonRoot: new(false)}, pod.InitContainers[0].SecurityContext)
	assert.EqualValues(t, 2002, *pod.SecurityContext.RunAsUser)
	assert.True(t, *pod.SecurityContext.RunAsNonRoot)
	assert.False(t, *container.SecurityContext.ReadOnlyRootFilesystem)
	assert.False(t, *container.SecurityContext.AllowPrivilegeEscalation)

	assert.Equal(t, &v1.Probe{InitialDelaySeconds: 30, ProbeHandler: v1.ProbeHandler{
		HTTPGet: &v1.HTTPGetAction{Host: "127.0.0.1", Port: intstr.FromInt32(10258), Path: "/healthz/ping", Scheme: v1.URISchemeHTTPS},
	}}, container.LivenessProbe)
	assert.EqualValues(t, 7, container.ReadinessProbe.PeriodSeconds)
	assert.Equal(t, "/healthz", container.ReadinessProbe.HTTPGet.Path)

	assert.NotContains(t, container.Resources.Requests, v1.ResourceCPU, "our default is above the limit")
	assert.Equal(t, "128Mi", container.Resources.Requests.Memory().String())
}

func TestEveryObjectHasTheCommonAnnotations(t *testing.T) {
	t.Parallel()
	headers := headersIn(t, render(t, occmValues(t)+
		"prometheusRule: {enabled: true}\ngrafanaDashboard: {enabled: true}\nextraArgs: [--leader-elect-resource-namespace=leases]"))
	require.Len(t, headers, 13)
	for _, h := range headers {
		assert.Equal(t, map[string]string{"team": "platform", "tier": "common"}, h.Annotations, h.Kind)
		if h.Kind == "ServiceMonitor" {
			assert.Equal(t, map[string]string{"release": "prometheus"}, h.Labels)
		}
	}
}

func TestControllerExtraArgsInEachShape(t *testing.T) {
	t.Parallel()
	usual := containerOf(t, "").Args
	for value, want := range map[string][]string{
		"{}":                            {},
		"null":                          {},
		`"# Nothing yet."`:              {},
		"[--a=1, --b]":                  {"--a=1", "--b"},
		`"  - --a=1\n  - '--b=c: d'"`:   {"--a=1", "--b=c: d"},
		`"- --a\n- 10000000"`:           {"--a", "10000000"},
		`"- --a={{ .Release.Name }}"`:   {"--a=ccm"},
		"'- --a=1'\nextraArgs: [--a=2]": {"--a=1", "--a=2"},
	} {
		assert.Equal(t, want, containerOf(t, "controllerExtraArgs: "+value).Args[len(usual):], value)
	}
}

func TestOCCMsVariablesWork(t *testing.T) {
	t.Parallel()
	replaced := containerOf(t, "extraEnv: [{name: CLUSTER_NAME, value: prod}, {name: CLOUD_CONFIG, value: /etc/config/clouds.yaml}]")
	assert.Equal(t, "prod", flagOf(replaced, "--cluster-name"))
	assert.Equal(t, "/etc/config/clouds.yaml", flagOf(replaced, "--cloud-config"))
	assert.Equal(t, "prod", flagOf(containerOf(t, "cluster: {name: prod}\ncontrollerExtraArgs: '- --user-agent=$(CLUSTER_NAME)'"), "--user-agent"))

	flat := podOf(t, read(t, "manifests", "openstack-ccm.yaml")).Containers[0]
	require.Equal(t, []v1.EnvVar{{Name: "CLUSTER_NAME", Value: "kubernetes"}}, flat.Env)
	flat.Env[0].Value = "patched"
	assert.Equal(t, "patched", flagOf(flat, "--cluster-name"))
}

// OCCM's role is wide and its pod has no probes, so there these flags need no other value.
func TestTheRolesAndProbesFollowTheExtraArguments(t *testing.T) {
	t.Parallel()
	for flags, value := range map[string]string{
		"[--use-service-account-credentials]":                                           "useServiceAccountCredentials: true",
		"[--use-service-account-credentials=true, --use-service-account-credentials=0]": "",
		"[--enable-leader-migration=true]":                                              "leaderMigration: true",
	} {
		assert.ElementsMatch(t, granted(t, render(t, login+value)), granted(t, render(t, login+"controllerExtraArgs: "+flags)), flags)
	}
	assert.Contains(t, granted(t, render(t, login+"controllerExtraArgs: [--leader-elect-resource-name, own]")),
		permissions.Permission{Verb: "update", Group: "coordination.k8s.io", Resource: "leases", Namespace: "kube-system", Name: "own"})
	for _, role := range all[*rbacv1.Role](render(t, login+"controllerExtraArgs: [--leader-elect-resource-namespace=leases]")) {
		assert.Equal(t, role.Namespace == "leases", role.Rules[0].Resources[0] == "leases", role.Namespace)
	}

	assert.ElementsMatch(t, granted(t, render(t, login+"extraArgs: [--leader-elect-resource-name=own]")), granted(t, render(t, login+`
extraArgs: ["--leader-elect-resource-name=$(LEASE)", "--leader-elect-resource-namespace=$(NAMESPACE)"]
extraEnv: [{name: LEASE, value: own}, {name: NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}]`)))

	moved := render(t, login+"metrics: {enabled: true}\ncontrollerExtraArgs: [--secure-port=10300, --bind-address=192.0.2.1]")
	container := podOf(t, moved).Containers[0]
	assert.EqualValues(t, 10300, container.Ports[0].ContainerPort)
	assert.Equal(t, 10300, only[*v1.Service](t, moved).Spec.Ports[0].TargetPort.IntValue())
	assert.Equal(t, 10300, container.StartupProbe.HTTPGet.Port.IntValue())
	assert.Equal(t, "192.0.2.1", container.LivenessProbe.HTTPGet.Host)

	closed := containerOf(t, "controllerExtraArgs: [--secure-port=0]")
	assert.Empty(t, closed.Ports)
	assert.Equal(t, []*v1.Probe{nil, nil, nil}, []*v1.Probe{closed.StartupProbe, closed.LivenessProbe, closed.ReadinessProbe})
}

func TestOurHardeningGivesWayToWhatWouldNotStartUnderIt(t *testing.T) {
	t.Parallel()
	assert.False(t, *podOf(t, render(t, login+"podSecurityContext: {runAsUser: 0}")).SecurityContext.RunAsNonRoot)
	assert.False(t, *containerOf(t, "securityContext: {runAsUser: 0}").SecurityContext.RunAsNonRoot)
	assert.Nil(t, containerOf(t, "securityContext: {privileged: true}").SecurityContext.AllowPrivilegeEscalation)
}

func TestANullTakesAKeyOutOfTheNodeSelector(t *testing.T) {
	t.Parallel()
	pod := podOf(t, render(t, login+"nodeSelector: {node-role.kubernetes.io/control-plane: null, pool: system}"))
	assert.Equal(t, map[string]string{"pool": "system"}, pod.NodeSelector)
	assert.Nil(t, pod.Affinity)
}

func TestAnyOfOCCMsValuesMayBeNull(t *testing.T) {
	t.Parallel()
	values := "secret: {create: false}\nimage: {tag: null}\n"
	for _, key := range regexp.MustCompile(`(?m)^\w+:`).FindAllString(occmDefaults(t), -1) {
		if key != "secret:" && key != "image:" {
			values += key + " null\n"
		}
	}
	pod := podOf(t, render(t, values))
	assert.Equal(t, ourImage, pod.Containers[0].Image)
	assert.Equal(t, "kubernetes", flagOf(pod.Containers[0], "--cluster-name"))
	assert.Equal(t, "cloud-controller-manager", pod.ServiceAccountName)
}

func TestTheHostsPKIIsMountedOnlyIfTheCloudConfigNeedsIt(t *testing.T) {
	t.Parallel()
	const needs = `cloudConfigContents: "[Global]\nca-file = /etc/kubernetes/pki/ca.pem"` + "\n"
	for values, want := range map[string][]string{
		login: nil,
		needs: {hostPKI},
		`cloudConfigContents: "clouds:\n  a:\n    cacert: '/etc/kubernetes/pki/ca.pem'"`:                                                                     {hostPKI},
		`cloudConfigContents: "[Global]\n# ca-file = /etc/kubernetes/pki/ca.pem"`:                                                                            nil,
		needs + "extraVolumes: [{name: ca, configMap: {name: ca}}]\nextraVolumeMounts: [{name: ca, mountPath: /etc/kubernetes/pki/ca.pem}]":                  nil,
		needs + "extraVolumes: [{name: ca, hostPath: {path: /etc/kubernetes}}]\nextraVolumeMounts: [{name: ca, mountPath: /etc/kubernetes, readOnly: true}]": {"/etc/kubernetes"},
	} {
		assert.Equal(t, want, hostMounts(podOf(t, render(t, values))), values)
	}
}

func TestAValueThatCannotBeHonouredSaysWhy(t *testing.T) {
	t.Parallel()
	for values, why := range map[string]string{
		"controllerExtraArgs: {cluster-cidr: a}":                                     "must be a list of flags",
		"controllerExtraArgs: --cluster-cidr=a":                                      "must be a list of flags",
		"controllerExtraArgs: '- [a'":                                                "must be a list of flags",
		"controllerExtraArgs: '- --user-agent=a: b'":                                 "Quote a flag",
		"controllerExtraArgs: ['--secure-port=$(PORT)']":                             "cannot know what that variable will hold",
		"controllerExtraArgs: [--secure-port=0]\nserviceMonitor: {enabled: true}":    "could not reach the metrics",
		"controllerExtraArgs: [--bind-address=::1]\nserviceMonitor: {enabled: true}": "could not reach the metrics",
		"controllerExtraArgs: [--secure-port=0]\nlivenessProbe: {periodSeconds: 1}":  "nothing to check",
		"dnsPolicy: None":         "needs a dnsConfig",
		"podLabels: {app: other}": "which the pods are selected by",
		"livenessProbe: {exec: {command: [sh, -c, 'true']}}": "holds no shell",
	} {
		_, err := cluster.Render(login + values)
		require.ErrorContains(t, err, why, values)
	}
}

func TestTheChartTakesOCCMsPlaceUnderAParentChart(t *testing.T) {
	t.Parallel()
	parent := t.TempDir()
	require.NoError(t, os.CopyFS(filepath.Join(parent, "charts", "openstack-ccm"), os.DirFS(path("manifests", "chart"))))
	require.NoError(t, os.WriteFile(filepath.Join(parent, "Chart.yaml"), []byte(`
{apiVersion: v2, name: parent, version: 1.0.0, dependencies: [
  {name: openstack-ccm, version: ">=0.0.0-0", alias: openstack-cloud-controller-manager, condition: openstack-cloud-controller-manager.enabled}]}`), 0o600))
	renderParent := func(isEnabled string) string {
		manifest, err := cluster.Output(cluster.Command("helm", "template", "ccm", parent, "--values=-"),
			"openstack-cloud-controller-manager: {enabled: "+isEnabled+", priorityClassName: null, serviceMonitor: {}, cloudConfig: {global: null}, secret: {create: false}}")
		require.NoError(t, err)
		return manifest
	}
	assert.Equal(t, ourImage, podOf(t, renderParent("true")).Containers[0].Image)
	assert.Empty(t, headersIn(t, renderParent("false")))
}
