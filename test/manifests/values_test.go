//go:build chart

package manifests

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"

	"github.com/openstack-ccm/openstack-ccm/test/cluster"
)

// dryRun returns the manifest and the notes of an installation. Helm 3 needs an API server even for that.
func (r release) dryRun(chart, values string) string {
	r.Helper()
	return r.helm(values, "install", "ccm", chart, "--dry-run=client", "--values=-")
}

func TestAValueThatSaysNothingChangesNothing(t *testing.T) {
	t.Parallel()
	usual := render(t, login)
	for _, values := range []string{
		"USER-SUPPLIED VALUES:",
		"COMPUTED VALUES:",
		"global:\nenabled:",
		"secret:",
		"secret: {name: null, enabled: null}",
		"extraEnv: {}\nextraVolumes: {}\nextraVolumeMounts: {}\nextraInitContainers: {}\nhostAliases: {}\nimagePullSecrets: {}\nenabledControllers: {}",
		"nodeSelector: []\npodLabels: []\npodAnnotations: []\ncommonAnnotations: []\nsecurityContext: []\nlivenessProbe: []",
	} {
		rendered, err := cluster.Render(login + values)
		if assert.NoError(t, err, values) {
			assert.Equal(t, usual, rendered, values)
		}
	}
}

func TestAValueThatYAMLHasChangedIsRefused(t *testing.T) {
	t.Parallel()
	for values, why := range map[string]string{
		"cloudConfig: {global: {tenant-name: 9876543210987653}}":               "tenant-name is a number too long",
		"cloudConfig: {global: {tenant-id: 12345678901234567890123456789012}}": "tenant-id is a number too long",
		login + "extraEnv: [{name: OS_CCM_REGIONAL, value: true}]":             "/extraEnv/0/value",
		login + "extraEnv: {OS_CCM_REGIONAL: 'true'}":                          "got object, want null or array",
	} {
		_, err := cluster.Render(values)
		assert.ErrorContains(t, err, why, values)
	}
	exact, err := cluster.Render(login, "--set=cloudConfig.global.tenant-name=9876543210987653")
	require.NoError(t, err)
	assert.Contains(t, string(only[*v1.Secret](t, exact).Data["cloud.conf"]), "tenant-name = 9876543210987653")
}

func TestVariablesWithNullsAndVariablesThatReplaceOurs(t *testing.T) {
	t.Parallel()
	assert.Len(t, containerOf(t, "extraEnv: [{name: A, value: a, valueFrom: null}, {name: B, valueFrom: {fieldRef: null, secretKeyRef: {name: b, key: b}}}]").Env, 2)
	// A server-side apply refuses a name that comes twice.
	assert.ElementsMatch(t, []v1.EnvVar{{Name: "KUBERNETES_SERVICE_HOST", Value: "a"}, {Name: "KUBERNETES_SERVICE_PORT", Value: "443"}},
		containerOf(t, "apiServer: {host: a}\nextraEnv: [{name: KUBERNETES_SERVICE_PORT, value: '443'}]").Env)
}

func TestTheHostsPKIIsMountedForAFlagOrAVariable(t *testing.T) {
	t.Parallel()
	for values, want := range map[string][]string{
		"controllerExtraArgs: '- --client-ca-file=/etc/kubernetes/pki/ca.crt'":                      {hostPKI},
		"controllerExtraArgs: [--client-ca-file, /etc/kubernetes/pki/ca.crt]":                       {hostPKI},
		"extraEnv: [{name: SSL_CERT_DIR, value: /etc/kubernetes/pki}]":                              {hostPKI},
		"extraEnv: [{name: SSL_CERT_DIR, value: /etc/kubernetes/pki-of-ours}]":                      nil,
		"extraEnv: [{name: SSL_CERT_FILE, value: /etc/kubernetes/pki/a}]\nsecret: {enabled: false}": {hostPKI},
	} {
		assert.Equal(t, want, hostMounts(podOf(t, render(t, login+values))), values)
	}
}

// OCCM's chart has defaults for both lists, so its users may have replaced only one.
func TestOCCMsDefaultVolumesAndMountsCompleteEachOther(t *testing.T) {
	t.Parallel()
	assert.Equal(t, []string{hostPKI}, hostMounts(podOf(t, render(t, login+"extraVolumeMounts: [{name: k8s-certs, mountPath: /etc/kubernetes/pki, readOnly: true}]"))))

	pod := podOf(t, render(t, login+"extraInitContainers: [{name: a, image: a, volumeMounts: [{name: k8s-certs, mountPath: /pki}]}]"))
	assert.Contains(t, pod.Volumes, v1.Volume{Name: "k8s-certs", VolumeSource: v1.VolumeSource{HostPath: &v1.HostPathVolumeSource{Path: hostPKI}}})

	pod = podOf(t, render(t, `cloudConfig: {global: {ca-file: /etc/kubernetes/pki/ca.pem}}
extraVolumes: [{name: k8s-certs, secret: {secretName: ca}}]`))
	assert.Contains(t, pod.Containers[0].VolumeMounts, v1.VolumeMount{Name: "k8s-certs", MountPath: hostPKI, ReadOnly: true})
	assert.Empty(t, hostMounts(pod))
}

func TestAPublishedChartDoesNotLookForOCCMsTagInOurRepository(t *testing.T) {
	t.Parallel()
	published := func(version string) string {
		chart := t.TempDir()
		require.NoError(t, os.CopyFS(chart, os.DirFS(path("manifests", "chart"))))
		replacer := strings.NewReplacer("localhost/openstack-cloud-controller-manager", "registry.example.com/ccm", "appVersion: dev", "appVersion: "+version)
		for _, file := range []string{"Chart.yaml", "values.yaml"} {
			require.NoError(t, os.WriteFile(filepath.Join(chart, file), []byte(replacer.Replace(read(t, "manifests", "chart", file))), 0o600))
		}
		return chart
	}
	r := release{cluster.ForTest(t)}
	chart := published("v0.2.0")
	output := r.dryRun(chart, login+"image: {tag: v1.33.0}")
	assert.Contains(t, output, `image: "registry.example.com/ccm:v0.2.0"`)
	assert.Contains(t, output, "They name OCCM's image")

	assert.Contains(t, r.dryRun(chart, login+"image: {tag: v0.1.0}"), `image: "registry.example.com/ccm:v0.1.0"`)
	assert.Contains(t, r.dryRun(chart, login+"image: {repository: own, tag: v1.33.0}"), `image: "own:v1.33.0"`)
	assert.Contains(t, r.dryRun(published("v1.34.0"), login+"image: {tag: v1.33.0}"), `image: "registry.example.com/ccm:v1.33.0"`)
	assert.Equal(t, "localhost/openstack-cloud-controller-manager:v1.33.0", containerOf(t, "image: {tag: v1.33.0}").Image)
}

func TestAHostedControlPlaneTakesTolerationsAndAPriorityButNotTheDefaults(t *testing.T) {
	t.Parallel()
	hosted := func(values string) v1.PodSpec {
		return only[*appsv1.Deployment](t, render(t, login+"kubeconfigSecret: {name: k}\n"+values)).Spec.Template.Spec
	}
	usual := hosted("")
	assert.Empty(t, usual.Tolerations)
	assert.Empty(t, usual.PriorityClassName)

	own := hosted("tolerations: [{key: pool, operator: Exists}]\npriorityClassName: control-planes")
	assert.Equal(t, []v1.Toleration{{Key: "pool", Operator: v1.TolerationOpExists}}, own.Tolerations)
	assert.Equal(t, "control-planes", own.PriorityClassName)
}

// Without an fsGroup the kubelet gives a Secret's files to root's group.
func TestTheSecretsCanBeReadWithoutAnFSGroup(t *testing.T) {
	t.Parallel()
	for values, want := range map[string]int32{"": 0o440, "podSecurityContext: {fsGroup: 0}": 0o440, "podSecurityContext: {fsGroup: null}": 0o444} {
		volumes := only[*appsv1.Deployment](t, render(t, login+"kubeconfigSecret: {name: k}\n"+values)).Spec.Template.Spec.Volumes
		require.Len(t, volumes, 2)
		for _, volume := range volumes {
			assert.Equal(t, want, *volume.Secret.DefaultMode, values)
		}
	}
}

func TestTheNotesNameValuesThatWillNotDoWhatTheySeemTo(t *testing.T) {
	t.Parallel()
	r := release{withMonitoringCRDs(t)}
	chart := path("manifests", "chart")
	for values, want := range map[string]string{
		login + "secret: {create: false}":                   "the chart writes no Secret",
		"secret: {create: false, extraFiles: {ca.pem: CA}}": "the chart writes no Secret",
		"secret: {enabled: false}\ncloudConfigContents: a":  "the chart writes no Secret",
		login + "prometheusRule: {enabled: true}":           "OpenStackControllerAbsent will fire",
	} {
		assert.Contains(t, r.dryRun(chart, values), want, values)
	}
	for _, values := range []string{login, "secret: {create: false}", login + "prometheusRule: {enabled: true}\nmetrics: {enabled: true}"} {
		assert.NotContains(t, r.dryRun(chart, values), "WARNING", values)
	}
}

func TestNamespacesCanBeIsolatedWithValues(t *testing.T) {
	t.Parallel()
	manifest := render(t, strings.Replace(login, "{global:", "{loadBalancerNamespaces: {shop: {allow-id: [a, b]}}, global:", 1))
	assert.Contains(t, string(only[*v1.Secret](t, manifest).Data["cloud.conf"]), "[LoadBalancerNamespace \"shop\"]\nallow-id = \"a\"\nallow-id = \"b\"\n")
}
