package outofservice

import (
	"errors"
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
)

func TestWhatHoldsTheTaintOnANodeThatIsBack(t *testing.T) {
	type stage = func(f *fixture)
	pod := func(changes ...func(*v1.Pod)) stage {
		return func(f *fixture) {
			pod := cluster.NewReplica("db", 0, f.node.Name)
			for _, change := range changes {
				change(pod)
			}
			require.NoError(f, f.api.Tracker().Add(pod))
		}
	}
	tolerant := func(p *v1.Pod) { p.Spec.Tolerations = []v1.Toleration{{Operator: v1.TolerationOpExists}} }
	terminating := func(p *v1.Pod) { p.DeletionTimestamp = new(metav1.Now()) }
	withClaim := func(p *v1.Pod) {
		p.Spec.Volumes = []v1.Volume{{VolumeSource: v1.VolumeSource{PersistentVolumeClaim: &v1.PersistentVolumeClaimVolumeSource{}}}}
	}
	attached := func(name, nodeName string, deletedAt *metav1.Time) stage {
		return func(f *fixture) {
			require.NoError(f, f.api.Tracker().Add(&storagev1.VolumeAttachment{
				ObjectMeta: metav1.ObjectMeta{Name: name, DeletionTimestamp: deletedAt}, Spec: storagev1.VolumeAttachmentSpec{NodeName: nodeName},
			}))
		}
	}
	inStatus := func(f *fixture) {
		f.node.Status.VolumesAttached = []v1.AttachedVolume{{Name: "kubernetes.io/csi/cinder^1"}}
	}
	failing := func(resource string, err error) stage {
		return func(f *fixture) {
			f.api.PrependReactor("list", resource, func(k8stesting.Action) (bool, runtime.Object, error) { return true, nil, err })
		}
	}
	forbidden := failing("*", apierrors.NewForbidden(v1.Resource("any"), "", errors.New("RBAC")))
	wait := func(d time.Duration) stage { return func(*fixture) { time.Sleep(d) } }
	const lacking = "may not list pods or volumeattachments"

	for name, c := range map[string]struct {
		stages []stage
		cause  Cause
		says   string
	}{
		"nothing":                      {nil, causeNodeIsBack, "old pods and attachments are gone"},
		"a pod":                        {[]stage{pod()}, CausePodsRemain, "default/db-"},
		"a tolerant pod":               {[]stage{pod(tolerant)}, causeNodeIsBack, ""},
		"a tolerant pod that is going": {[]stage{pod(tolerant, terminating)}, CausePodsRemain, ""},
		"a pod that has ended":         {[]stage{pod(terminating, func(p *v1.Pod) { p.Status.Phase = v1.PodFailed })}, causeNodeIsBack, ""},
		"a static pod":                 {[]stage{pod(func(p *v1.Pod) { p.Annotations = map[string]string{v1.MirrorPodAnnotationKey: ""} })}, causeNodeIsBack, ""},

		"an attachment":                   {[]stage{attached("csi-1", "node-0", nil)}, CauseVolumesRemain, "csi-1"},
		"another Node's attachment":       {[]stage{attached("csi-1", "node-1", nil)}, causeNodeIsBack, ""},
		"a volume in the status":          {[]stage{inStatus}, CauseVolumesRemain, "cinder^1"},
		"a tolerant pod's volume":         {[]stage{pod(tolerant, withClaim), attached("csi-1", "node-0", nil), inStatus}, causeNodeIsBack, ""},
		"that and another":                {[]stage{pod(tolerant, withClaim), attached("csi-1", "node-0", nil), attached("csi-2", "node-0", nil)}, CauseVolumesRemain, ""},
		"an attachment that is detaching": {[]stage{pod(tolerant, withClaim), attached("csi-1", "node-0", new(metav1.Now()))}, CauseVolumesRemain, ""},

		"no permission":                  {[]stage{pod(), forbidden}, causeNodeIsBack, lacking},
		"no permission, and a volume":    {[]stage{inStatus, forbidden}, CauseVolumesRemain, lacking},
		"a volume, for nearly 5 minutes": {[]stage{inStatus, wait(299 * time.Second)}, CauseVolumesRemain, ""},
		"a volume, for 5 minutes":        {[]stage{inStatus, wait(5 * time.Minute)}, causeWaitedLongEnough, "waited 5 minutes"},
		"a pod, for 5 minutes":           {[]stage{pod(), wait(5 * time.Minute)}, causeWaitedLongEnough, ""},
		"pods cannot be listed":          {[]stage{failing("pods", errors.New("etcd is down"))}, CauseClusterError, "etcd is down"},
		"attachments cannot be listed":   {[]stage{failing("volumeattachments", errors.New("etcd is down"))}, CauseClusterError, "etcd is down"},
	} {
		run(t, name, func(f *fixture) {
			addTaint(f.node)
			cluster.Ready(f.node)
			for _, stage := range c.stages {
				stage(f)
			}
			if c.cause == causeNodeIsBack || c.cause == causeWaitedLongEnough {
				assert.Contains(f, f.expect(Lift, c.cause).Evidence, c.says)
			} else {
				assert.Contains(f, f.expect(Hold, c.cause).Problem.Cause, c.says)
			}
		})
	}
}
