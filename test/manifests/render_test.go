//go:build chart

// Package manifests tests the chart, and what is made from it.
package manifests

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/yaml"

	"github.com/openstack-ccm/openstack-ccm/test/cluster"
)

const login = "cloudConfig: {global: {auth-url: 'https://keystone.example.com/v3', user-id: u, password: p}}\n"

func render(t *testing.T, values string) string {
	t.Helper()
	rendered, err := cluster.Render(values)
	require.NoError(t, err)
	return rendered
}

// all returns the objects of one type in a manifest.
func all[T runtime.Object](manifest string) (found []T) {
	for document := range strings.SplitSeq(manifest, "\n---\n") {
		decoded, _, _ := scheme.Codecs.UniversalDeserializer().Decode([]byte(document), nil, nil)
		if object, ok := decoded.(T); ok {
			found = append(found, object)
		}
	}
	return found
}

func only[T runtime.Object](t *testing.T, manifest string) T {
	t.Helper()
	found := all[T](manifest)
	require.Len(t, found, 1)
	return found[0]
}

func podOf(t *testing.T, manifest string) v1.PodSpec {
	t.Helper()
	return only[*appsv1.DaemonSet](t, manifest).Spec.Template.Spec
}

// header is what every object has, whether or not the client's scheme knows its kind.
type header struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
}

func headersIn(t *testing.T, manifest string) (found []header) {
	t.Helper()
	for document := range strings.SplitSeq(manifest, "\n---\n") {
		var h header
		require.NoError(t, yaml.Unmarshal([]byte(document), &h))
		if h.Kind != "" {
			found = append(found, h)
		}
	}
	return found
}

// flagOf returns the value that the controller would take for a flag: the last, with its variables expanded as the kubelet does.
func flagOf(container v1.Container, name string) (value string) {
	for _, arg := range container.Args {
		if given, isFlag := strings.CutPrefix(arg, name+"="); isFlag {
			value = given
		}
	}
	for _, variable := range slices.Backward(container.Env) {
		value = strings.ReplaceAll(value, "$("+variable.Name+")", variable.Value)
	}
	return value
}

// withMonitoringCRDs starts an API server that knows the kinds of the Prometheus operator.
func withMonitoringCRDs(t *testing.T) cluster.T {
	t.Helper()
	c := cluster.ForTest(t)
	c.Kubectl("", "apply", "--filename=testdata/monitoring-crds.yaml")
	c.Kubectl("", "wait", "--for=condition=Established", "--filename=testdata/monitoring-crds.yaml")
	return c
}
