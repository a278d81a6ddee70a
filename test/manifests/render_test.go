//go:build chart

// Package manifests tests the chart, and what is made from it.
package manifests

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"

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
