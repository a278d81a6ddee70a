package cloud

import (
	"context"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"

	"github.com/openstack-ccm/openstack-ccm/internal/coalesce"
	"github.com/openstack-ccm/openstack-ccm/internal/config"
	"github.com/openstack-ccm/openstack-ccm/internal/openstack"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
)

const (
	retryInterval = 5 * time.Second
	// maxRefusedRetry keeps a wrong password from locking the account that the
	// good configuration uses too.
	maxRefusedRetry = 5 * time.Minute

	rejection = "Keeping the last good cloud configuration, since the new one does not work"
)

// trial is a configuration of one cloud that loads, and has yet to be seen to work.
type trial struct {
	// current is the Scope that it is to replace.
	current *Scope
	config  *config.Config
	client  *openstack.Client

	hasFailed atomic.Bool
	triedAt   time.Time
	backoff   time.Duration
}

// run reports whether the configuration is to be put to use. It tries until then, or until ctx ends.
func (t *trial) run(ctx context.Context) bool {
	err := wait.PollUntilContextCancel(ctx, watchInterval, true, func(ctx context.Context) (isDone bool, _ error) {
		return t.isDue() && t.try(ctx), nil
	})
	return err == nil
}

// isDue reports whether the back-off is over. That is cut short once the
// configuration in use stops working, as when a password is changed in the file
// first and in Keystone second.
func (t *trial) isDue() bool {
	waited := time.Since(t.triedAt)
	if waited >= t.backoff {
		return true
	}
	return waited >= retryInterval && t.current.Client.LoginError() != nil
}

// try reports whether the configuration works, or there is no good one to keep.
func (t *trial) try(ctx context.Context) bool {
	t.triedAt = time.Now()
	err := check(ctx, t.client)
	if err == nil || !t.isCurrentWorthKeeping(ctx) {
		return true
	}
	if ctx.Err() != nil {
		return false
	}
	t.backoff = min(max(2*t.backoff, retryInterval), maxRefusedRetry)
	if !openstack.Is(err, openstack.Refused) {
		t.backoff = retryInterval
	}
	t.hasFailed.Store(true)
	lastReloadSuccessful.Set(0)
	t.logger().Error(report.Explain(err), rejection)
	return false
}

// isCurrentWorthKeeping reports whether the configuration in use has worked, or still may.
func (t *trial) isCurrentWorthKeeping(ctx context.Context) bool {
	if t.current.Client.HasLoggedIn() {
		return true
	}
	// A standby has had no cause to log in, so its configuration is tried now.
	err := check(ctx, t.current.Client)
	return err == nil || ctx.Err() != nil
}

func (t *trial) logger() klog.Logger {
	if t.config.Cloud.IsOneOfSeveral {
		return klog.Background().WithValues("cloud", t.current.Name)
	}
	return klog.Background()
}

// check logs in and reads from the cloud. It gives up after a while, unless the
// cloud has shown itself to be slow rather than silent.
func check(ctx context.Context, client *openstack.Client) error {
	if !client.HasLoggedIn() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, coalesce.Patience)
		defer cancel()
	}
	return client.Check(ctx)
}
