package cloudprovider

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/openstack-ccm/openstack-ccm/test/cluster"
	"github.com/openstack-ccm/openstack-ccm/test/simcloud"
)

// guest is the truth about one server and its kubelet.
type guest struct {
	simcloud.Server

	// isCutOff is a kubelet that cannot report, though its server may be running.
	isCutOff bool
	// lastOffAt is the latest time at which the server was off, with no task.
	lastOffAt time.Time
	// silentSince is zero while the Node is Ready.
	silentSince time.Time
	// noticedAt is when the Node's condition next follows the truth.
	noticedAt  time.Time
	wasTainted bool
}

func (g *guest) isOff() bool {
	return g.TaskState == "" && (g.Status == "SHUTOFF" || g.Status == "SHELVED_OFFLOADED")
}

// outages stops, starts and moves servers while the cloud fails or answers late.
type outages struct {
	*chaos

	guests []*guest
	taints int
}

func TestARunningServerIsNeverTaintedOnOldEvidence(t *testing.T) {
	taints := 0
	for seed := range uint64(25) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			simulateUntraced(t, func(w *world) {
				o := &outages{chaos: &chaos{world: w, random: rand.New(rand.NewPCG(seed, 1)), cure: func() {}, settings: outOfServiceOn}}
				w.configure(outOfServiceOn)
				w.start()
				// Five Nodes stay well, so that the breaker lets the other four be tainted.
				for _, s := range w.join(9)[:4] {
					o.guests = append(o.guests, &guest{Server: s})
				}
				for range 120 {
					o.disturb()
					o.pass(pick(o.chaos, tick, tick, time.Second, 3*time.Second, 8*time.Second, 20*time.Second))
				}
				o.cure()
				o.setLatency(50 * time.Millisecond)
				// Changes that a down cell hid come out at the next refresh.
				o.pass(refreshPeriod + 2*time.Minute)
				for _, g := range o.guests {
					if g.isOff() || g.silentSince.IsZero() {
						assert.Equal(w, g.isOff(), g.wasTainted, "%+v\n%v", g, w.events(g.Name, taintWithheld))
					}
				}
				taints += o.taints
			})
		})
	}
	assert.Greater(t, taints, 100, "the histories must put the rule to the test")
}

func (o *outages) setLatency(latency time.Duration) {
	o.cloud.Configure(func(s *simcloud.Settings) { s.Latency = latency })
}

func (o *outages) disturb() {
	g := pick(o.chaos, o.guests...)
	become := func(status, task string) {
		g.Server = o.cloud.Update(g.ID, func(s *simcloud.Server) {
			s.Status = status
			s.TaskState = task
		})
	}
	switch action := o.random.IntN(20); {
	case action == 0:
		o.start()
	case action <= 2:
		o.cure()
		o.cure = pick(o.chaos, o.newFault, func() func() { return func() {} })()
	case action <= 4:
		o.setLatency(pick(o.chaos, 50*time.Millisecond, 50*time.Millisecond, 3*time.Second, 9*time.Second, 25*time.Second))
	case action <= 9:
		become(pick(o.chaos, "SHUTOFF", "SHUTOFF", "SHELVED_OFFLOADED"), "")
	case action <= 13:
		become("ACTIVE", "")
	case action == 14:
		become(pick(o.chaos, "SUSPENDED", "PAUSED", "ERROR"), "")
	case action == 15:
		become(g.Status, pick(o.chaos, "powering-on", "powering-off"))
	case action <= 17:
		g.Server = o.cloud.Migrate(g.ID, fmt.Sprint("compute", o.random.IntN(4)), "az1")
	default:
		g.isCutOff = !g.isCutOff
	}
	g.noticedAt = time.Now().Add(pick(o.chaos, 0, 2*time.Second, 10*time.Second, 40*time.Second))
}

const tick = 500 * time.Millisecond

// pass lets time pass, in which Kubernetes notices kubelets, and each new taint is checked.
func (o *outages) pass(duration time.Duration) {
	for range duration / tick {
		time.Sleep(tick)
		synctest.Wait()
		for _, g := range o.guests {
			o.check(g)
			o.notice(g)
		}
	}
}

func (o *outages) check(g *guest) {
	if g.isOff() {
		g.lastOffAt = time.Now()
	}
	isTainted := cluster.IsOutOfService(o.node(g.Name))
	if isTainted && !g.wasTainted {
		o.taints++
		require.False(o, g.silentSince.IsZero(), "%s is Ready", g.Name)
		require.True(o, g.lastOffAt.After(g.silentSince), "%s has not been off since it fell silent: %+v", g.Name, g)
		require.LessOrEqual(o, time.Since(g.lastOffAt), 10*time.Second+tick, "%s has been running for too long: %+v", g.Name, g)
	}
	g.wasTainted = isTainted
}

func (o *outages) notice(g *guest) {
	canReport := g.Status == "ACTIVE" && !g.isCutOff
	if time.Now().Before(g.noticedAt) || canReport == g.silentSince.IsZero() {
		return
	}
	if canReport {
		g.silentSince = time.Time{}
		o.edit(g.Name, cluster.Ready)
	} else {
		g.silentSince = time.Now()
		o.edit(g.Name, cluster.NotReady)
	}
}
