package cloudprovider

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/openstack-ccm/openstack-ccm/test/cluster"
	"github.com/openstack-ccm/openstack-ccm/test/simcloud"
)

// plainTags returns the tags of an object that say nothing of whose it is.
func plainTags(o object) []string {
	return slices.DeleteFunc(simcloud.Texts(o, "tags"), func(tag string) bool {
		return strings.HasPrefix(tag, "openstack-ccm_") || strings.HasPrefix(tag, "kube_service_")
	})
}

func TestTagsFollowTheirListsAndThoseOfOthersStay(t *testing.T) {
	serve(t, "", func(w *world) {
		tables := map[string]string{"loadbalancers": "load-balancer-tags", "listeners": "listener-tags", "pools": "pool-tags"}
		all := func(change func(annotation string) option) (options []option) {
			for _, annotation := range tables {
				options = append(options, change(annotation))
			}
			return options
		}
		assertTags := func(want ...string) {
			w.Helper()
			for table := range tables {
				assert.ElementsMatch(w, want, plainTags(w.only(table)), table)
			}
		}
		w.expose("web", all(func(annotation string) option { return with(annotation, "team=shop, env=prod") })...)
		assertTags("team=shop", "env=prod")

		for table := range tables {
			o := w.only(table)
			w.cloud.Set(table, simcloud.Text(o, "id"), object{"tags": append(o["tags"].([]any), "audited")})
		}
		w.assertAtRest()
		w.change("web", all(func(annotation string) option { return with(annotation, "team=shop,env=test") })...)
		assertTags("team=shop", "env=test", "audited")

		w.change("web", all(func(annotation string) option { return with(annotation, "kube_service_other_default_web") })...)
		assertTags("team=shop", "env=test", "audited")
		assert.Contains(w, w.warnings("web"), "say whose a load balancer is")

		w.change("web", all(cluster.Without)...)
		assertTags("audited")
		w.assertAtRest()
		w.withdraw("web")
		w.assertNothingLeft()
	})
}

func TestOnlyTheOwnerTagsASharedLoadBalancer(t *testing.T) {
	serve(t, "", func(w *world) {
		owner := w.expose("web", with("load-balancer-tags", "of-web"))
		w.expose("mail", cluster.Ports("25"), with("load-balancer-id", cluster.LoadBalancerID(owner)), with("load-balancer-tags", "of-mail"))
		assert.Equal(w, []string{"of-web"}, plainTags(w.only("loadbalancers")))
		assert.Contains(w, w.warnings("mail"), "load-balancer-tags is ignored")
		w.assertAtRest()
		w.withdraw("web")
		assert.Empty(w, plainTags(w.only("loadbalancers")))
	})
}

func TestAnOctaviaWithNoTagsServesAllTheSame(t *testing.T) {
	serve(t, "", func(w *world) {
		w.cloud.Configure(func(s *simcloud.Settings) { s.OctaviaVersion = 4 })
		assert.NotEmpty(w, cluster.Address(w.expose("web", with("load-balancer-tags", "a"), with("listener-tags", "a"), with("pool-tags", "a"))))
		assert.Contains(w, w.warnings("web"), "tags take Octavia 2.5")
		w.assertAtRest()
	})
}
