package ownership

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
)

const (
	uid      = "01234567-89ab-cdef-0123-456789abcdef"
	occmsTag = "kube_service_kubernetes_default_web"
	ownerA   = "openstack-ccm_owner_a"
	ownerB   = "openstack-ccm_owner_b"
	serviceA = "openstack-ccm_service_a"
)

// The tags are stored in clouds, so a change to one would orphan what a release has made.
func TestTheStoredTagsKeepTheirSpelling(t *testing.T) {
	for _, c := range []struct{ tag, want string }{
		{Created, "openstack-ccm_created"},
		{Cluster.Tag(uid), "openstack-ccm_cluster_" + uid},
		{Service.Tag(uid), "openstack-ccm_service_" + uid},
		{Owner.Tag(uid), "openstack-ccm_owner_" + uid},
		{Release.Tag(uid), "openstack-ccm_release_" + uid},
		{IgnoredIP.Tag("203.0.113.5"), "openstack-ccm_ignored-ip_203.0.113.5"},
		{Route.Tag("10.244.5.0_24"), "openstack-ccm_route_10.244.5.0_24"},
	} {
		assert.Equal(t, c.want, c.tag)
		assert.LessOrEqual(t, len(c.tag), 60, "older Neutrons refuse %s", c.tag)
	}
}

func TestOnlyOurPrefixMakesATagOurs(t *testing.T) {
	for tag, isOurs := range map[string]bool{
		Created:                         true,
		ownerA:                          true,
		"openstack-ccm_of-a-later-kind": true,
		occmsTag:                        false,
		"openstack-ccm":                 false,
		"not-" + ownerA:                 false,
	} {
		assert.Equal(t, isOurs, IsOurs(tag), tag)
	}
}

func TestInReadsOnlyItsOwnKind(t *testing.T) {
	for name, c := range map[string]struct{ tags, want []string }{
		"no tags":             {},
		"only other kinds":    {tags: []string{serviceA, Created, occmsTag, "not-" + ownerA}},
		"several of the kind": {tags: []string{ownerB, serviceA, ownerA}, want: []string{"b", "a"}},
	} {
		assert.Equal(t, c.want, Owner.In(c.tags), name)
	}
}

func TestSetReplacesOnlyItsOwnKind(t *testing.T) {
	for name, c := range map[string]struct {
		tags  []string
		value string
		want  []string
	}{
		"the first of its kind": {tags: []string{occmsTag}, value: "a", want: []string{occmsTag, ownerA}},
		"in place of another":   {tags: []string{ownerA, serviceA, occmsTag}, value: "b", want: []string{serviceA, occmsTag, ownerB}},
		"in place of several":   {tags: []string{ownerA, ownerB}, value: "a", want: []string{ownerA}},
		"an empty value":        {tags: []string{ownerA, serviceA}, want: []string{serviceA}},
	} {
		t.Run(name, func(t *testing.T) {
			given := slices.Clone(c.tags)
			assert.Equal(t, c.want, Owner.Set(given, c.value))
			assert.Equal(t, c.tags, given, "the input is unchanged")
		})
	}
}

func TestDiff(t *testing.T) {
	for name, c := range map[string]struct{ have, want, add, remove []string }{
		"another order": {have: []string{"a", "b"}, want: []string{"b", "a"}},
		"from none":     {want: []string{"b", "a"}, add: []string{"b", "a"}},
		"to none":       {have: []string{"a"}, remove: []string{"a"}},
		"both ways":     {have: []string{"a", "b"}, want: []string{"b", "c"}, add: []string{"c"}, remove: []string{"a"}},
	} {
		t.Run(name, func(t *testing.T) {
			add, remove := Diff(c.have, c.want)
			assert.ElementsMatch(t, c.add, add)
			assert.ElementsMatch(t, c.remove, remove)
		})
	}
}

func TestTheClusterIDIsTheUIDOfTheKubernetesService(t *testing.T) {
	for name, c := range map[string]struct{ namespace, name, want string }{
		"default/kubernetes": {namespace: "default", name: "kubernetes", want: uid},
		"another namespace":  {namespace: "other", name: "kubernetes"},
		"another name":       {namespace: "default", name: "web"},
	} {
		services := cache.NewIndexer(cache.MetaNamespaceKeyFunc, nil)
		require.NoError(t, services.Add(&v1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: c.namespace, Name: c.name, UID: uid}}))
		assert.Equal(t, c.want, ClusterID(corelisters.NewServiceLister(services)), name)
	}
}
