package health

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// story is a cluster whose Tracker is updated only at news, and when it asks to be.
type story struct {
	*testing.T

	tracker   Tracker
	nodes     []Node
	now, next time.Time
	report    Report
}

func newStory(t *testing.T, nodes int) *story {
	s := &story{T: t, now: time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC)}
	for i := range nodes {
		s.nodes = append(s.nodes, Node{Name: fmt.Sprint(i), UID: "first"})
		s.setReady(v1.ConditionTrue, i)
	}
	s.wait(time.Hour)
	return s
}

func (s *story) update() { s.report, s.next = s.tracker.Update(s.now, s.nodes) }

func (s *story) wait(d time.Duration) {
	end := s.now.Add(d)
	for !s.next.IsZero() && !s.next.After(end) {
		s.now = s.next
		s.update()
	}
	s.now = end
}

func (s *story) setReady(status v1.ConditionStatus, nodes ...int) {
	for _, i := range nodes {
		ready := &s.nodes[i].Ready
		if ready.Status != status {
			ready.LastTransitionTime = metav1.NewTime(s.now)
		}
		if status != v1.ConditionUnknown {
			ready.LastHeartbeatTime = metav1.NewTime(s.now)
		}
		ready.Status = status
	}
	s.update()
}

func (s *story) setOff(isOff bool, nodes ...int) {
	for _, i := range nodes {
		s.nodes[i].Server = Server{IsOff: isOff, SeenAt: s.now}
	}
	s.update()
}

// expectAfter takes the first letter of each Node's Verdict.
func (s *story) expectAfter(d time.Duration, want string) {
	s.Helper()
	s.wait(d)
	var have strings.Builder
	for _, node := range s.nodes {
		have.WriteString(s.report.Verdicts[node.Name].String()[:1])
	}
	assert.Equal(s, want, have.String())
}

func TestSilenceCountsOnceItHasLasted(t *testing.T) {
	s := newStory(t, 3)
	s.setReady(v1.ConditionUnknown, 0)
	s.expectAfter(5*time.Second, "SHH")
	s.expectAfter(time.Second, "UHH")
	s.setReady(v1.ConditionFalse, 0)
	s.expectAfter(time.Hour, "UHH")
	s.setReady(v1.ConditionTrue, 0)
	s.expectAfter(0, "HHH")
}

func TestAKubeletThatReportsTroubleIsNotDead(t *testing.T) {
	s := newStory(t, 3)
	s.setReady(v1.ConditionFalse, 0)
	s.expectAfter(time.Hour, "HHH")
}

func TestAfterAShortStopReadyIsNotBelievedAtOnce(t *testing.T) {
	for name, c := range map[string]struct {
		hasReported bool
		wait        time.Duration
	}{"the kubelet reports": {true, 0}, "the condition outlasts the grace period": {false, 30 * time.Second}} {
		t.Run(name, func(t *testing.T) {
			s := newStory(t, 3)
			s.setOff(true, 0)
			s.expectAfter(10*time.Second, "OHH")
			s.setOff(false, 0)
			s.expectAfter(20*time.Second, "OHH")
			if c.hasReported {
				s.setReady(v1.ConditionTrue, 0)
			}
			s.expectAfter(c.wait, "HHH")
		})
	}
}

func TestANodeThatBecomesReadyOutweighsAnOldWordOfNovas(t *testing.T) {
	s := newStory(t, 3)
	s.setOff(true, 0)
	s.setReady(v1.ConditionUnknown, 0)
	s.expectAfter(time.Hour, "OHH")
	s.setReady(v1.ConditionTrue, 0)
	s.expectAfter(0, "HHH")
}

func TestAnEmptyInventoryIsNoNews(t *testing.T) {
	s := newStory(t, 3)
	s.setOff(true, 0)
	s.wait(time.Hour)
	s.nodes[0].Server = Server{}
	s.update()
	s.expectAfter(time.Hour, "OHH")
}

func TestANewNodeOfTheSameNameStartsWell(t *testing.T) {
	s := newStory(t, 3)
	s.setOff(true, 0)
	s.nodes[0] = Node{Name: "0", UID: "second"}
	s.update()
	s.expectAfter(0, "HHH")
}

func TestProbationDoublesAndIsForgotten(t *testing.T) {
	s := newStory(t, 3)
	outage := func(probation time.Duration) {
		t.Helper()
		s.setReady(v1.ConditionUnknown, 0)
		s.expectAfter(10*time.Second, "UHH")
		s.setReady(v1.ConditionTrue, 0)
		if probation > 0 {
			s.expectAfter(probation-time.Second, "UHH")
		}
		s.expectAfter(time.Second, "HHH")
	}
	for _, seconds := range []time.Duration{0, 30, 60, 120, 240, 300, 300} {
		outage(seconds * time.Second)
	}
	s.wait(flapTime)
	outage(0)
}

func TestNodesAreSparedOnlyIfMoreWentDownTogetherThanAreWell(t *testing.T) {
	for _, want := range []string{"S", "OH", "SSH", "OOHH", "SSSHH", "OOOHHHHHH"} {
		s := newStory(t, len(want))
		var off []int
		for i := range strings.Count(want, "O") + strings.Count(want, "S") {
			off = append(off, i)
		}
		s.setOff(true, off...)
		s.expectAfter(time.Hour, want)
		assert.Equal(t, want[0] == 'S', s.report.AreTooManyDown, want)
	}
}

func TestNodesThatWentDownLongAgoSpareNoOther(t *testing.T) {
	s := newStory(t, 5)
	s.setOff(true, 0, 1)
	s.wait(10 * time.Minute)
	s.setOff(true, 2)
	s.expectAfter(0, "OOOHH")
}

func TestTheLastOfManyGetTimeToComeBack(t *testing.T) {
	s := newStory(t, 3)
	s.setReady(v1.ConditionUnknown, 0, 1, 2)
	s.expectAfter(time.Hour, "SSS")
	s.setReady(v1.ConditionTrue, 0, 1)
	s.expectAfter(29*time.Second, "HHS")
	assert.False(t, s.report.AreTooManyDown)
	s.expectAfter(time.Second, "HHU")
}

func TestARestartReachesTheSameVerdicts(t *testing.T) {
	s := newStory(t, 5)
	s.setReady(v1.ConditionUnknown, 0, 1)
	s.wait(time.Hour)
	s.setReady(v1.ConditionUnknown, 2)
	s.expectAfter(time.Minute, "UUUHH")
	s.tracker = Tracker{}
	s.update()
	s.expectAfter(0, "UUUHH")
}
