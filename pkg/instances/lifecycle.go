package instances

import (
	"context"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"

	"github.com/openstack-ccm/openstack-ccm/internal/proof"
	"github.com/openstack-ccm/openstack-ccm/internal/reconcile"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
	"github.com/openstack-ccm/openstack-ccm/internal/resolve"
)

const (
	examineInterval = time.Second
	// verdictLife keeps a verdict from outliving the examinations behind it.
	verdictLife = 3 * examineInterval
)

// lifecycle examines the Nodes that are not ready, so that the framework's
// questions about them, every five seconds, are answered from memory.
type lifecycle struct {
	resolver func() *resolve.Resolver
	nodes    corelisters.NodeLister
	client   kubernetes.Interface
	warnings *report.Reporter
	queue    reconcile.Queue[string]

	mu    sync.Mutex
	cases map[types.UID]*nodeCase
	// census is shared by the examinations of one round.
	census *proof.Census
}

// nodeCase lasts while a Node is not ready and the configuration stays the same.
type nodeCase struct {
	// The queue gives inquiry one user at a time.
	inquiry proof.Inquiry

	// lifecycle.mu guards these.
	fate      proof.Fate
	decidedAt time.Time
	retryAt   time.Time
}

func startLifecycle(ctx context.Context, resolver func() *resolve.Resolver, nodes corelisters.NodeLister, client kubernetes.Interface) *lifecycle {
	warnings := report.NewReporter(client, report.NewRecorder(ctx, client, report.Component), withheldDeletions)
	l := &lifecycle{resolver: resolver, nodes: nodes, client: client, warnings: warnings, queue: reconcile.NewQueue[string](""), cases: map[types.UID]*nodeCase{}}
	go reconcile.Run(ctx, l.queue, func(ctx context.Context, name string) reconcile.Result {
		l.examine(ctx, name)
		return reconcile.Result{}
	})
	go func() {
		ticker := time.NewTicker(examineInterval)
		defer ticker.Stop()
		for {
			select {
			case <-ctx.Done():
				return
			case <-ticker.C:
				l.startRound()
			}
		}
	}()
	return l
}

// startRound opens and closes cases, and queues the open ones.
func (l *lifecycle) startRound() {
	r, nodes := l.resolver(), reconcile.AllNodes(l.nodes)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.census = &proof.Census{Resolver: r, Nodes: nodes}

	open := map[types.UID]*nodeCase{}
	for _, node := range nodes {
		if !proof.NeedsExamining(r, node) {
			continue
		}
		c := l.cases[node.UID]
		if c == nil || c.inquiry.Resolver != r {
			c = &nodeCase{inquiry: proof.Inquiry{Resolver: r, OpenedAt: time.Now()}}
		}
		open[node.UID] = c
		if !time.Now().Before(c.retryAt) {
			l.queue.Add(node.Name)
		}
	}
	for uid := range l.cases {
		if open[uid] == nil {
			l.warnings.Clear(uid)
		}
	}
	l.cases = open
}

func (l *lifecycle) examine(ctx context.Context, name string) {
	node, err := l.nodes.Get(name)
	if err != nil {
		return
	}
	l.mu.Lock()
	c, census := l.cases[node.UID], l.census
	l.mu.Unlock()
	if c == nil {
		return
	}

	started := time.Now()
	fate, doubt := c.inquiry.Decide(ctx, node, census)

	l.mu.Lock()
	defer l.mu.Unlock()
	if l.cases[node.UID] != c || ctx.Err() != nil {
		return
	}
	c.fate, c.decidedAt = fate, time.Now()
	if doubt == nil {
		l.warnings.Clear(node.UID)
		return
	}
	if doubt.IsWorthBackingOff {
		c.retryAt = reconcile.NextRetry(c.inquiry.OpenedAt, started)
	}
	l.warnings.Warn(node, report.Warning{Reason: proof.ReasonWithheld, Cause: doubt.Cause, Message: "The Node is not ready, and is kept: " + doubt.Message})
}

// fateOf answers the framework, which deletes by name and from a list that may
// be seconds old. So the answer must hold for the Node that has the name now.
func (l *lifecycle) fateOf(asked *v1.Node) proof.Fate {
	r := l.resolver()
	node, err := l.nodes.Get(asked.Name)
	if err != nil || node.UID != asked.UID || !proof.NeedsExamining(r, node) {
		return proof.Stays
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	c := l.cases[node.UID]
	if c == nil || c.inquiry.Resolver != r || time.Since(c.decidedAt) > verdictLife || c.fate == proof.Gone && proof.IsProtected(node) {
		return proof.Stays
	}
	return c.fate
}

// isStillToGo asks the API server itself, since a cache that lags could hide
// that the Node has recovered, been protected, or been replaced under its name.
func (l *lifecycle) isStillToGo(ctx context.Context, asked *v1.Node) (bool, error) {
	node, err := l.client.CoreV1().Nodes().Get(ctx, asked.Name, metav1.GetOptions{})
	if err != nil {
		return false, err
	}
	return node.UID == asked.UID && node.Spec.ProviderID != "" && proof.NeedsExamining(l.resolver(), node) && !proof.IsProtected(node), nil
}
