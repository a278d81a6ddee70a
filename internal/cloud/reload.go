package cloud

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"

	"github.com/openstack-ccm/openstack-ccm/internal/coalesce"
	"github.com/openstack-ccm/openstack-ccm/internal/config"
	"github.com/openstack-ccm/openstack-ccm/internal/openstack"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
)

const (
	watchInterval = time.Second
	retryInterval = 5 * time.Second
	// maxRefusedRetry keeps a wrong password from locking the account that the
	// good configuration uses too.
	maxRefusedRetry = 5 * time.Minute
	// maxKeysReported bounds the series of a metric.
	maxKeysReported = 10
)

// reloader keeps a Set on the latest configuration that works.
type reloader struct {
	set     *Set
	source  *config.Source
	options openstack.Options
	initial *config.Config
	pending *candidate
}

// candidate is a configuration that loads, and has yet to be seen to work.
type candidate struct {
	config  *config.Config
	client  *openstack.Client
	triedAt time.Time
	backoff time.Duration
}

// Watch returns a Set that starts with a loaded configuration, and follows its files until ctx ends.
func Watch(ctx context.Context, source *config.Source, cfg *config.Config, options openstack.Options) *Set {
	registerMetrics()
	r := &reloader{source: source, options: options, initial: cfg}
	logWarnings(cfg)
	r.set = NewSet(ctx, cfg, openstack.NewClient(cfg.Cloud, options))
	lastReloadSuccessful.Set(1)
	go wait.NonSlidingUntilWithContext(ctx, r.poll, watchInterval)
	return r.set
}

func logWarnings(cfg *config.Config) {
	for _, warning := range cfg.Warnings {
		klog.Warning(warning)
	}
}

func (r *reloader) poll(ctx context.Context) {
	if r.source.HasChanged() {
		r.load()
	}
	if r.pending != nil && r.isDue(r.pending) {
		r.tryPending(ctx)
	}
	if openstack.Is(r.set.Default().Client.LoginError(), openstack.Refused) {
		credentialsRefused.Set(1)
	} else {
		credentialsRefused.Set(0)
	}
}

func (r *reloader) load() {
	r.pending = nil
	heldBackKeys.Reset()
	cfg, err := r.source.Load()
	if err != nil {
		reject(err)
		return
	}
	logWarnings(cfg)
	if keys := cfg.NewUnknownKeys(r.set.Default().Config); len(keys) > 0 {
		holdBack(keys)
		return
	}
	r.pending = &candidate{config: cfg, client: openstack.NewClient(cfg.Cloud, r.options)}
}

// holdBack reports a file that is not put to use because of its new unknown keys. A
// mistyped key leaves its setting at the default, which can delete or open things.
func holdBack(keys []config.UnknownKey) {
	lastReloadSuccessful.Set(0)
	for _, key := range keys[:min(len(keys), maxKeysReported)] {
		heldBackKeys.WithLabelValues(key.Name).Set(1)
		klog.ErrorS(nil, "Keeping the last good cloud configuration, since the new one brings an unknown key. Correct or remove it: a restart would use the file and ignore the key",
			"key", key.Name, "file", key.File, "line", key.Line)
	}
}

func reject(err error) {
	lastReloadSuccessful.Set(0)
	klog.ErrorS(err, "Keeping the last good cloud configuration, since the new one does not work")
}

// isDue reports whether a candidate's back-off is over. That is cut short once the
// configuration in use stops working, as when a password is changed in the file
// first and in Keystone second.
func (r *reloader) isDue(c *candidate) bool {
	waited := time.Since(c.triedAt)
	if waited >= c.backoff {
		return true
	}
	return waited >= retryInterval && r.set.Default().Client.LoginError() != nil
}

// tryPending puts the candidate to use if it works, or if there is no good configuration to keep.
func (r *reloader) tryPending(ctx context.Context) {
	c := r.pending
	c.triedAt = time.Now()
	checkCtx, stop := r.untilFilesChange(ctx)
	defer stop()

	err := check(checkCtx, c.client)
	if err != nil && r.isCurrentWorthKeeping(checkCtx) {
		c.backoff = min(max(2*c.backoff, retryInterval), maxRefusedRetry)
		if !openstack.Is(err, openstack.Refused) {
			c.backoff = retryInterval
		}
		reject(report.Explain(err))
		return
	}
	r.pending = nil
	for _, risk := range c.config.RisksAfter(r.set.Default().Config) {
		klog.InfoS("The new cloud configuration can delete or open something", "setting", risk.Setting, "effect", risk.Effect)
	}
	r.set.use(ctx, c.config, c.client)
	lastReloadSuccessful.Set(1)
	klog.InfoS("Reloaded the cloud configuration")
	if keys := c.config.NeedsRestartAfter(r.initial); len(keys) > 0 {
		klog.Warningf("These settings have changed, and take effect only after a restart: %q", keys)
	}
}

// isCurrentWorthKeeping reports whether the configuration in use has worked, or still may.
func (r *reloader) isCurrentWorthKeeping(ctx context.Context) bool {
	client := r.set.Default().Client
	if client.HasLoggedIn() {
		return true
	}
	// A standby has had no cause to log in, so its configuration is tried now.
	err := check(ctx, client)
	return err == nil || ctx.Err() != nil
}

// untilFilesChange returns a context that ends as soon as there is another file
// to try, so that a check which hangs holds nothing up. The source must not be
// loaded until stop has returned.
func (r *reloader) untilFilesChange(ctx context.Context) (_ context.Context, stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer cancel()
		hasChanged := func(context.Context) (bool, error) { return r.source.HasChanged(), nil }
		_ = wait.PollUntilContextCancel(ctx, watchInterval, false, hasChanged) // It fails only when ctx ends.
	}()
	return ctx, func() {
		cancel()
		<-done
	}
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
