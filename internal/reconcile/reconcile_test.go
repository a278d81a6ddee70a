package reconcile

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"
)

// starts runs a queue for an hour of a fake clock, and returns when each key's work started.
// work is told how often it has had the key before.
func starts(t *testing.T, fill func(Queue[string]), work func(key string, earlier int) Result) map[string][]time.Duration {
	t.Helper()
	started := map[string][]time.Duration{}
	synctest.Test(t, func(t *testing.T) {
		var mu sync.Mutex
		begin := time.Now()
		queue := NewQueue[string]("")
		go Run(t.Context(), queue, func(_ context.Context, key string) Result {
			mu.Lock()
			earlier := len(started[key])
			started[key] = append(started[key], time.Since(begin))
			mu.Unlock()
			return work(key, earlier)
		})
		fill(queue)
		time.Sleep(time.Hour)
	})
	return started
}

func TestASlowKeyHoldsUpNoOtherAndNeverRunsTwiceAtOnce(t *testing.T) {
	got := starts(t, func(queue Queue[string]) {
		queue.Add("a")
		time.Sleep(time.Second)
		queue.Add("a")
		queue.Add("a")
		queue.Add("b")
	}, func(string, int) Result {
		time.Sleep(time.Minute)
		return Result{}
	})
	assert.Equal(t, map[string][]time.Duration{"a": {0, time.Minute}, "b": {time.Second}}, got)
}

func TestAKeyComesBackOnlyIfItsResultAsks(t *testing.T) {
	for name, c := range map[string]struct {
		result func() Result
		want   []time.Duration
	}{
		"the zero value":         {func() Result { return Result{} }, []time.Duration{0}},
		"a delay":                {func() Result { return Result{RequeueAfter: time.Minute} }, []time.Duration{0, time.Minute}},
		"a time":                 {func() Result { return RequeueAt(time.Now().Add(time.Second)) }, []time.Duration{0, time.Second}},
		"a time that has passed": {func() Result { return RequeueAt(time.Now().Add(-time.Hour)) }, []time.Duration{0, time.Nanosecond}},
	} {
		got := starts(t, func(queue Queue[string]) { queue.Add("a") }, func(_ string, earlier int) Result {
			if earlier > 0 {
				return Result{}
			}
			return c.result()
		})
		assert.Equal(t, c.want, got["a"], name)
	}
}

func TestOnNodeChangeNamesTheNodeOfEveryKindOfChange(t *testing.T) {
	node := func(name string) *v1.Node { return &v1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}} }
	var names []string
	handler := OnNodeChange(func(name string) { names = append(names, name) })
	handler.OnAdd(node("added"), false)
	handler.OnUpdate(node("updated"), node("updated"))
	handler.OnDelete(node("deleted"))
	handler.OnDelete(cache.DeletedFinalStateUnknown{Key: "missed"})
	assert.Equal(t, []string{"added", "updated", "deleted", "missed"}, names)
}

func TestRetriesBackOffOnAGridThatAllNodesShare(t *testing.T) {
	origin := time.Unix(8000, 0)
	for _, c := range []struct{ since, started, want time.Duration }{
		{0, 300 * time.Millisecond, time.Second},
		{0, time.Second, 2 * time.Second},
		{0, 2 * time.Second, 4 * time.Second},
		{0, 4 * time.Second, 8 * time.Second},
		{0, 8 * time.Second, 16 * time.Second},
		{-time.Hour, 9 * time.Second, 16 * time.Second},
		{-time.Minute, 15 * time.Second, 16 * time.Second},
	} {
		assert.Equal(t, c.want, NextRetry(origin.Add(c.since), origin.Add(c.started)).Sub(origin), "%+v", c)
	}
}
