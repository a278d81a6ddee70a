package lifecycle

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/openstack-ccm/openstack-ccm/internal/nodeinfo"
	"github.com/openstack-ccm/openstack-ccm/test/cluster"
	"github.com/openstack-ccm/openstack-ccm/test/simcloud"
)

var protected = cluster.Annotation(protectionAnnotation, "true")

func uninitialized(node *v1.Node) { node.Spec.Taints = cluster.NewNode("").Spec.Taints }

func TestOnlyOurNodesThatAreNotReadyNeedADecision(t *testing.T) {
	for _, c := range []struct {
		name    string
		options []cluster.NodeOption
		want    bool
	}{
		{"not ready", nil, true},
		{"no conditions", []cluster.NodeOption{func(n *v1.Node) { n.Status.Conditions = nil }}, true},
		{"a Ready Node is never deleted", []cluster.NodeOption{cluster.Ready}, false},
		{"unmanaged", []cluster.NodeOption{unmanaged}, false},
		{"no provider ID", []cluster.NodeOption{cluster.ProviderID("")}, true},
		{"waiting, with a provider ID", []cluster.NodeOption{uninitialized}, true},
		{"waiting, with no provider ID", []cluster.NodeOption{uninitialized, cluster.ProviderID("")}, false},
	} {
		run(t, c.name, func(f *fixture) {
			for _, option := range c.options {
				option(f.node)
			}
			assert.Equal(f, c.want, NeedsDecision(f.scope, f.node))
		})
	}
}

func TestAnyValueButFalseProtectsANode(t *testing.T) {
	for value, want := range map[string]bool{"true": true, "": true, "no": true, "false": false, "False": false} {
		assert.Equal(t, want, IsProtected(cluster.NewNode("a", cluster.Annotation(protectionAnnotation, value))), "%q", value)
	}
	assert.False(t, IsProtected(cluster.NewNode("a")))
}

func TestANodeIsDeletedOnlyWithProof(t *testing.T) {
	deleted := func(f *fixture) { f.cloud.Delete(f.server.ID) }
	purged := func(f *fixture) { f.purge(1) }
	stopped := func(f *fixture) { f.cloud.Stop(f.server.ID) }
	node := func(option cluster.NodeOption) func(*fixture) { return func(f *fixture) { option(f.node) } }
	novaAnswers := func(status int, body string) func(*fixture) {
		return func(f *fixture) { f.cloud.Inject(simcloud.Fault{Path: "/compute", Status: status, Body: body}) }
	}
	replaced := func(f *fixture) { cluster.SystemUUID(f.cloud.Boot(simcloud.Server{Name: f.node.Name}).ID)(f.node) }
	later := func(*fixture) { time.Sleep(providerIDWait) }
	read := (*fixture).readServers
	type steps []func(*fixture)

	for _, c := range []struct {
		name   string
		steps  steps
		action Action
		cause  Cause
	}{
		{"the server runs", nil, Keep, causeServerExists},
		{"the server is off", steps{stopped}, MarkShutDown, causeServerOff},
		{"the server was started since it was read", steps{stopped, read, func(f *fixture) {
			f.cloud.Migrate(f.server.ID, "compute1", "az1")
			time.Sleep(time.Second)
			f.evidence = NewEvidence(f.scope, time.Now())
		}}, Keep, causeServerExists},
		{"Nova has a record of the deletion", steps{deleted}, Delete, causeDeletionRecorded},
		{"a record needs no labels", steps{deleted, node(cluster.Label(nodeinfo.ProjectLabel, ""))}, Delete, causeDeletionRecorded},
		{"the Node is protected", steps{deleted, node(protected)}, Withhold, CauseProtected},
		{"the kubelet runs on a new server", steps{deleted, replaced}, Withhold, CauseServerReplaced},
		{"a provider ID may yet come", steps{deleted, node(cluster.ProviderID(""))}, Keep, causeProviderIDExpected},
		{"a name is no proof", steps{deleted, node(cluster.ProviderID("")), later}, Withhold, CauseNoProviderID},
		{"another provider's Node", steps{deleted, node(cluster.ProviderID("aws:///zone/i-1"))}, Keep, causeForeignNode},
		{"a waiting Node that has not been looked up", steps{deleted, node(uninitialized)}, Keep, causeBeingInitialized},
		{"Nova fails", steps{deleted, novaAnswers(http.StatusInternalServerError, "")}, Withhold, CauseCloudError},
		{"a proxy's 404 is no proof", steps{novaAnswers(http.StatusNotFound, simcloud.ProxyPage)}, Withhold, CauseCloudError},
		{"one 404 is no proof", steps{purged, read}, Withhold, CauseGracePeriod},
		{"a 404 in another project is no proof", steps{purged, read, node(cluster.Label(nodeinfo.ProjectLabel, simcloud.OtherProjectID))}, Withhold, CauseOtherProjectOrRegion},
		{"a 404 in another region is no proof", steps{purged, read, node(cluster.Label(nodeinfo.RegionLabel, simcloud.EmptyRegion))}, Withhold, CauseOtherProjectOrRegion},
	} {
		run(t, c.name, func(f *fixture) {
			for _, step := range c.steps {
				step(f)
			}
			f.expect(c.action, c.cause)
		})
	}
}

func TestAPurgedServerTakesTwoDenialsAGracePeriodApart(t *testing.T) {
	// stage purges the first server, and has Nova deny it once.
	stage := func(f *fixture) {
		f.purge(1)
		f.readServers()
		f.expect(Withhold, CauseGracePeriod)
	}
	run(t, "not before five minutes", func(f *fixture) {
		stage(f)
		time.Sleep(5*time.Minute - 5*time.Second)
		f.expect(Withhold, CauseGracePeriod)
		time.Sleep(5 * time.Second)
		f.expect(Delete, causeRecordPurged)
	})
	run(t, "the second denial is a new read", func(f *fixture) {
		stage(f)
		reads := f.cloud.Count("/servers/" + f.server.ID)
		time.Sleep(gracePeriod)
		f.expect(Delete, causeRecordPurged)
		assert.Equal(f, reads+1, f.cloud.Count("/servers/"+f.server.ID))
	})
	run(t, "a second read that fails is no denial", func(f *fixture) {
		stage(f)
		time.Sleep(gracePeriod)
		f.cloud.Inject(simcloud.Fault{Path: "/servers/" + f.server.ID, Status: http.StatusInternalServerError})
		f.expect(Withhold, CauseCloudError)
	})
	run(t, "a server that shows in between starts it again", func(f *fixture) {
		stage(f)
		time.Sleep(time.Minute)
		f.cloud.Boot(f.server)
		f.readServers()
		f.expect(Keep, causeServerExists)
		f.purge(1)
		time.Sleep(gracePeriod)
		f.readServers()
		f.expect(Withhold, CauseGracePeriod)
	})
	run(t, "a denial asked for before the five minutes are over is not the second", func(f *fixture) {
		stage(f)
		time.Sleep(gracePeriod - time.Second)
		assert.Error(f, f.show())
		f.cloud.Inject(simcloud.Fault{Path: "/servers/" + f.server.ID, Status: http.StatusInternalServerError})
		time.Sleep(time.Second)
		f.expect(Withhold, CauseCloudError)
	})
	run(t, "a server that shows in a slow answer starts it again", func(f *fixture) {
		f.purge(1)
		assert.Error(f, f.show())
		time.Sleep(time.Second)
		f.cloud.Boot(f.server)
		f.cloud.Configure(func(s *simcloud.Settings) { s.Latency = 10 * time.Second })
		slowAnswer := make(chan error)
		go func() { slowAnswer <- f.show() }()
		time.Sleep(time.Second)
		f.cloud.Configure(func(s *simcloud.Settings) { s.Latency = 0 })
		f.purge(1)
		f.expect(Withhold, CauseGracePeriod)
		assert.NoError(f, <-slowAnswer)

		time.Sleep(gracePeriod)
		f.readServers()
		f.expect(Withhold, CauseGracePeriod)
	})
	run(t, "the annotation still protects", func(f *fixture) {
		stage(f)
		time.Sleep(gracePeriod)
		protected(f.node)
		f.expect(Withhold, CauseProtected)
	})
}

func TestASlowNovasAnswersCountFromWhenTheyCome(t *testing.T) {
	// decideSlowly has Nova take 45 s for a read, and decides until that has been answered.
	decideSlowly := func(f *fixture) {
		f.cloud.Configure(func(s *simcloud.Settings) { s.Latency = 45 * time.Second })
		f.expect(Withhold, CauseCloudError)
		f.cloud.Configure(func(s *simcloud.Settings) { s.Latency = 0 })
		f.cloud.Inject(simcloud.Fault{Path: "/servers/" + f.server.ID, Hangs: true})
		time.Sleep(36 * time.Second)
	}
	stageOff := func(f *fixture) {
		f.cloud.Stop(f.server.ID)
		time.Sleep(time.Minute) // So that polls do not show it.
		f.readServers()
		time.Sleep(time.Second)
		f.evidence = NewEvidence(f.scope, time.Now())
		decideSlowly(f)
		time.Sleep(10 * time.Second) // For a poll to be answered.
	}
	run(t, "for the taint", func(f *fixture) {
		stageOff(f)
		f.expect(MarkShutDown, causeServerOff)
	})
	run(t, "for no longer than other answers", func(f *fixture) {
		stageOff(f)
		time.Sleep(maxReadAge)
		f.expect(Withhold, CauseCloudError)
	})
}

func TestTheBreakerWithholdsOnlyDeletionsThatRestOnAbsence(t *testing.T) {
	run(t, "however long three of ten are missing", func(f *fixture) {
		f.purge(3)
		f.readServers()
		f.expect(Withhold, CauseTooManyMissing)
		time.Sleep(gracePeriod)
		f.expect(Withhold, CauseTooManyMissing)
	})
	run(t, "the grace period starts again after it", func(f *fixture) {
		f.purge(1)
		f.readServers()
		f.expect(Withhold, CauseGracePeriod)
		f.purge(3)
		f.readServers()
		f.expect(Withhold, CauseTooManyMissing)
		time.Sleep(gracePeriod)
		f.cloud.Boot(f.servers[2])
		f.readServers()
		f.expect(Withhold, CauseGracePeriod)
	})
	run(t, "a recorded deletion goes ahead", func(f *fixture) {
		for _, server := range f.servers[1:] {
			f.cloud.Purge(server.ID)
		}
		f.cloud.Delete(f.server.ID)
		f.readServers()
		f.expect(Delete, causeDeletionRecorded)
	})
}

func TestADeletionIsConfirmedOnTheLatestNode(t *testing.T) {
	for _, c := range []struct {
		name   string
		change cluster.NodeOption
		action Action
		cause  Cause
	}{
		{"unchanged", func(*v1.Node) {}, Delete, causeNodeUnchanged},
		{"a Ready Node is never deleted", cluster.Ready, Keep, causeNodeRecovered},
		{"another Node has its name", func(n *v1.Node) { n.UID = "new" }, Keep, causeNodeReplaced},
		{"no provider ID", cluster.ProviderID(""), Withhold, CauseNoProviderID},
		{"unmanaged", unmanaged, Keep, causeForeignNode},
		{"protected", protected, Withhold, CauseProtected},
	} {
		run(t, c.name, func(f *fixture) {
			latest := f.node.DeepCopy()
			c.change(latest)
			decision := confirmDeletion(f.scope, f.node.UID, latest)
			assert.Equal(f, c.action, decision.Action)
			assert.Equal(f, c.cause, decision.Cause)
		})
	}
}

func TestTheLastSignOfLifeIsNeverAfterTheLastHeartbeat(t *testing.T) {
	day := func(n int) metav1.Time { return metav1.Date(2026, time.January, n, 0, 0, 0, 0, time.UTC) }
	for name, c := range map[string]struct{ heartbeat, transition, want metav1.Time }{
		"no heartbeat":                   {metav1.Time{}, day(3), day(1)},
		"no transition":                  {day(3), metav1.Time{}, day(3)},
		"the control plane's transition": {day(3), day(4), day(3)},
		"the kubelet's transition":       {day(3), day(2), day(2)},
	} {
		node := &v1.Node{ObjectMeta: metav1.ObjectMeta{CreationTimestamp: day(1)}}
		node.Status.Conditions = []v1.NodeCondition{{Type: v1.NodeReady, LastHeartbeatTime: c.heartbeat, LastTransitionTime: c.transition}}
		assert.Equal(t, c.want.Time, lastSignOfLife(node), name)
	}
}
