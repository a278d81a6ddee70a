package cloudprovider

import (
	"errors"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	k8stesting "k8s.io/client-go/testing"

	"github.com/openstack-ccm/openstack-ccm/test/cluster"
	"github.com/openstack-ccm/openstack-ccm/test/simcloud"
)

const (
	outOfServiceOn = "[Nodes]\nout-of-service=true\n"
	sparing        = "node.openstack.org/prevent-out-of-service"

	taintAdded    = "OutOfServiceTaintAdded"
	taintLifted   = "OutOfServiceTaintLifted"
	taintWithheld = "OutOfServiceTaintWithheld"
	taintKept     = "OutOfServiceTaintKept"
	taintedMetric = "cloudprovider_openstack_nodes_out_of_service"
	heldMetric    = "cloudprovider_openstack_out_of_service_held"
)

// switchOff stops servers, and has Kubernetes miss their Nodes.
func (w *world) switchOff(servers ...simcloud.Server) {
	for _, s := range servers {
		w.cloud.Stop(s.ID)
	}
	w.loseKubelets(servers)
}

func (w *world) switchOn(servers ...simcloud.Server) {
	for _, s := range servers {
		w.cloud.Start(s.ID)
		w.edit(s.Name, cluster.Ready)
	}
}

func (w *world) countOutOfService(servers []simcloud.Server) (count int) {
	for _, s := range servers {
		if cluster.IsOutOfService(w.node(s.Name)) {
			count++
		}
	}
	return count
}

// withTheSettingOn runs a scenario on ten Nodes. Our taint races the framework's shutdown taint, so it has no trace.
func withTheSettingOn(t *testing.T, test func(w *world, servers []simcloud.Server)) {
	t.Helper()
	simulateUntraced(t, func(w *world) {
		w.configure(outOfServiceOn)
		w.start()
		test(w, w.join(10))
	})
}

func TestAStoppedServersNodeIsOutOfServiceUntilItIsBackAndClean(t *testing.T) {
	withTheSettingOn(t, func(w *world, servers []simcloud.Server) {
		s := servers[0]
		pod := cluster.NewReplica("db", 0, s.Name)
		attachment := &storagev1.VolumeAttachment{ObjectMeta: metav1.ObjectMeta{Name: "csi-1"}, Spec: storagev1.VolumeAttachmentSpec{NodeName: s.Name}}
		require.NoError(w, errors.Join(w.api.Tracker().Add(pod), w.api.Tracker().Add(attachment)))
		w.switchOff(s)
		w.within(20*time.Second, s.Name, cluster.IsOutOfService)
		taints := w.node(s.Name).Spec.Taints
		taint := taints[slices.IndexFunc(taints, func(t v1.Taint) bool { return t.Key == v1.TaintNodeOutOfService })]
		assert.Equal(w, "node.kubernetes.io/out-of-service=openstack-ccm:NoExecute", taint.ToString())
		require.NotNil(w, taint.TimeAdded)
		assert.WithinDuration(w, time.Now(), taint.TimeAdded.Time, 2*time.Second)
		assert.Contains(w, w.event(s.Name, taintAdded).Message, s.ID+" as SHUTOFF, with power state 4 and no task")

		time.Sleep(10 * time.Second)
		reads := w.cloud.Count(s.ID)
		time.Sleep(4 * time.Minute)
		assert.Equal(w, reads, w.cloud.Count(s.ID), "a tainted Node costs no read")
		assert.InDelta(w, 1, w.metric(taintedMetric, ""), 0)
		assert.Empty(w, w.events(s.Name, taintWithheld))

		w.start()
		w.switchOn(s)
		time.Sleep(time.Minute)
		assert.Contains(w, w.event(s.Name, taintKept).Message, pod.Name)
		assert.InDelta(w, 1, w.metric(heldMetric, "PodsRemain"), 0)
		require.NoError(w, w.api.Tracker().Delete(v1.SchemeGroupVersion.WithResource("pods"), pod.Namespace, pod.Name))
		time.Sleep(3 * time.Minute)
		assert.InDelta(w, 1, w.metric(heldMetric, "VolumesRemain"), 0)
		require.True(w, cluster.IsOutOfService(w.node(s.Name)))

		require.NoError(w, w.api.Tracker().Delete(storagev1.SchemeGroupVersion.WithResource("volumeattachments"), "", attachment.Name))
		w.within(20*time.Second, s.Name, cluster.IsInService)
		assert.Contains(w, w.event(s.Name, taintLifted).Message, "Ready, and its old pods and attachments are gone")
		time.Sleep(2 * time.Second)
		assert.Empty(w, w.node(s.Name).Spec.Taints)
		assert.Zero(w, w.metric(taintedMetric, "")+w.metric(heldMetric, "PodsRemain")+w.metric(heldMetric, "VolumesRemain"))
	})
}

func TestANodeThatIsBackDoesNotKeepTheTaintForGood(t *testing.T) {
	// The kubelet's clock is of no help: its condition keeps the times that it had.
	returns := func(n *v1.Node) {
		n.Status.Conditions[0].Status = v1.ConditionTrue
		n.Status.VolumesAttached = []v1.AttachedVolume{{Name: "data"}}
	}
	withTheSettingOn(t, func(w *world, servers []simcloud.Server) {
		stuck, flapping := servers[0], servers[1]
		w.switchOff(stuck, flapping)
		time.Sleep(time.Hour)
		for _, s := range servers[:2] {
			w.cloud.Start(s.ID)
			w.edit(s.Name, returns)
		}
		time.Sleep(4 * time.Minute)
		assert.Equal(w, 2, w.countOutOfService(servers))
		w.edit(flapping.Name, cluster.NotReady)
		w.within(5*time.Second, flapping.Name, cluster.IsInService)
		w.within(80*time.Second, stuck.Name, cluster.IsInService)
	})
}

func TestTheSettingIsOffByDefaultAndStrandsNoTaint(t *testing.T) {
	simulateUntraced(t, func(w *world) {
		w.start()
		servers := w.join(10)
		w.edit(servers[2].Name, cluster.OutOfService("nodeshutdown"))
		w.edit(servers[3].Name, cluster.OutOfService("nodeshutdown"))
		w.switchOff(servers[:3]...)
		time.Sleep(time.Hour)
		assert.Zero(w, w.countOutOfService(servers[:2]))
		assert.Empty(w, w.events(servers[0].Name, taintWithheld))

		for _, restarts := range []bool{false, true} {
			w.configure(outOfServiceOn)
			time.Sleep(20 * time.Second)
			assert.Equal(w, 4, w.countOutOfService(servers))
			w.configure("")
			if restarts {
				w.start()
			}
			time.Sleep(20 * time.Second)
			assert.Zero(w, w.countOutOfService(servers[:2]))
			assert.Equal(w, 2, w.countOutOfService(servers[2:4]), "those that people set")
		}
	})
}

func TestTheBreakerHoldsBackTheTaintUntilMostOfTheClusterIsUp(t *testing.T) {
	withTheSettingOn(t, func(w *world, servers []simcloud.Server) {
		w.switchOff(servers[:6]...)
		time.Sleep(30 * time.Second)
		assert.InDelta(w, 6, w.metric(heldMetric, "TooManyOff"), 0)
		assert.Contains(w, w.event(servers[0].Name, taintWithheld).Message, "6 Nodes went off at once, and 4 are up")
		time.Sleep(time.Hour)
		w.start()
		time.Sleep(time.Minute)
		assert.Zero(w, w.countOutOfService(servers))

		events := len(w.events(servers[5].Name, taintWithheld))
		w.switchOn(servers[0])
		time.Sleep(time.Minute)
		assert.Len(w, w.events(servers[5].Name, taintWithheld), events, "new numbers bring no new Event")
		w.switchOn(servers[1])
		time.Sleep(20 * time.Second)
		assert.Equal(w, 4, w.countOutOfService(servers))
		assert.Zero(w, w.metric(heldMetric, "TooManyOff"))
	})
}

func TestAHundredOfThreeHundredNodesAreTaintedWithin20Seconds(t *testing.T) {
	simulateUntraced(t, func(w *world) {
		w.configure(outOfServiceOn)
		w.start()
		servers := w.join(300)
		w.switchOff(servers[:100]...)
		time.Sleep(20 * time.Second)
		assert.Equal(w, 100, w.countOutOfService(servers))
	})
}

func TestTheAnnotationSparesANode(t *testing.T) {
	withTheSettingOn(t, func(w *world, servers []simcloud.Server) {
		name := servers[0].Name
		w.edit(name, cluster.Annotation(sparing, "true"))
		w.switchOff(servers[0])
		time.Sleep(time.Minute)
		assert.Zero(w, w.countOutOfService(servers))
		assert.Contains(w, w.event(name, taintWithheld).Message, sparing)
		assert.InDelta(w, 1, w.metric(heldMetric, "Spared"), 0)

		w.edit(name, cluster.Annotation(sparing, "false"))
		w.within(5*time.Second, name, cluster.IsOutOfService)
		w.edit(name, cluster.Annotation(sparing, ""))
		w.within(5*time.Second, name, cluster.IsInService)
	})
}

func TestSilentNodesOnRunningServersCostNoCallAndSayWhy(t *testing.T) {
	withTheSettingOn(t, func(w *world, servers []simcloud.Server) {
		time.Sleep(10 * time.Second)
		calls := len(w.cloud.Requests())
		w.loseKubelets(servers[:4])
		time.Sleep(time.Minute)
		assert.Equal(w, 6, len(w.cloud.Requests())-calls, "the polls")
		assert.Contains(w, w.event(servers[0].Name, taintWithheld).Message, "as ACTIVE")
		assert.InDelta(w, 4, w.metric(heldMetric, "NotProven"), 0)
	})
}

func TestWhatChangesDuringTheReadStopsTheTaint(t *testing.T) {
	for name, change := range map[string]func(w *world, s simcloud.Server){
		"the kubelet reports":       func(w *world, s simcloud.Server) { w.edit(s.Name, cluster.Ready) },
		"the setting is turned off": func(w *world, _ simcloud.Server) { w.configure("") },
		"the Node is spared":        func(w *world, s simcloud.Server) { w.edit(s.Name, cluster.Annotation(sparing, "true")) },
	} {
		t.Run(name, func(t *testing.T) {
			withTheSettingOn(t, func(w *world, servers []simcloud.Server) {
				s := servers[0]
				// With this taint there already, the only read by ID is ours.
				w.edit(s.Name, cluster.Annotation(sparing, "true"))
				w.switchOff(s)
				w.within(20*time.Second, s.Name, cluster.IsShutDown)
				reads := w.cloud.Count(s.ID)
				w.cloud.Configure(func(s *simcloud.Settings) { s.Latency = 9 * time.Second })
				w.edit(s.Name, cluster.Annotation(sparing, "false"))
				w.within(30*time.Second, s.Name, func(*v1.Node) bool { return w.cloud.Count(s.ID) > reads })
				w.cloud.Configure(func(s *simcloud.Settings) { s.Latency = 0 })
				change(w, s)
				time.Sleep(time.Minute)
				assert.Empty(w, w.events(s.Name, taintAdded))
			})
		})
	}
}

func TestARefusedOutOfServiceTaintIsReportedAndRetried(t *testing.T) {
	simulateUntraced(t, func(w *world) {
		var isRefusing atomic.Bool
		w.api.PrependReactor("patch", "nodes", func(k8stesting.Action) (bool, runtime.Object, error) {
			return isRefusing.Load(), nil, apierrors.NewForbidden(v1.Resource("nodes"), "", errors.New("a policy"))
		})
		w.configure(outOfServiceOn)
		w.start()
		s := w.join(3)[0]
		isRefusing.Store(true)
		w.switchOff(s)
		time.Sleep(2 * time.Minute)
		assert.InDelta(w, 1, w.metric(heldMetric, "KubernetesWriteRefused"), 0)
		assert.Empty(w, w.events(s.Name, taintAdded))
		assert.Less(w, w.cloud.Count(s.ID), 20, "each try needs a new read, so they back off together")

		isRefusing.Store(false)
		w.within(15*time.Second, s.Name, cluster.IsOutOfService)
		time.Sleep(2 * time.Second)
		assert.Zero(w, w.metric(heldMetric, "KubernetesWriteRefused"))
	})
}
