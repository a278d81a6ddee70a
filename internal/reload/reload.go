// Package reload keeps the controller on the latest configuration that works.
// Each configuration gets a client and an inventory of its own, so that nothing
// learnt in one project or region is ever taken for news of another.
package reload

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/component-base/metrics"
	"k8s.io/component-base/metrics/legacyregistry"
	"k8s.io/klog/v2"

	"github.com/openstack-ccm/openstack-ccm/internal/coalesce"
	"github.com/openstack-ccm/openstack-ccm/internal/config"
	"github.com/openstack-ccm/openstack-ccm/internal/inventory"
	"github.com/openstack-ccm/openstack-ccm/internal/openstack"
	"github.com/openstack-ccm/openstack-ccm/internal/resolve"
)

const (
	watchInterval = time.Second
	retryInterval = 5 * time.Second
	// maxRefusedRetry keeps a wrong password from locking the account that the
	// good configuration uses too.
	maxRefusedRetry = 5 * time.Minute
)

var (
	isCurrent = metrics.NewGauge(&metrics.GaugeOpts{
		Name: "cloudprovider_openstack_config_last_reload_successful",
		Help: "1 if the configuration in use is the one on disk, and 0 if that one was rejected.",
	})
	isRefused = metrics.NewGauge(&metrics.GaugeOpts{
		Name: "cloudprovider_openstack_credentials_refused",
		Help: "1 if Keystone refused the latest login with the configuration in use.",
	})
	registerMetrics = sync.OnceFunc(func() { legacyregistry.MustRegister(isCurrent, isRefused) })
)

// Parts are what every configuration shares.
type Parts struct {
	Client     openstack.Options
	Holders    *resolve.Holders
	IsRegional bool
}

// Reloader owns the resolver of the configuration in use.
type Reloader struct {
	source  *config.Source
	parts   Parts
	initial *config.Config
	current atomic.Pointer[generation]
}

type generation struct {
	resolver *resolve.Resolver
	stop     func()
}

// candidate is a configuration that loads, and has yet to be seen to work.
type candidate struct {
	config  *config.Config
	client  *openstack.Client
	triedAt time.Time
	backoff time.Duration
}

// Start puts a loaded configuration to use, and watches its files until ctx ends.
func Start(ctx context.Context, source *config.Source, cfg *config.Config, parts Parts) *Reloader {
	registerMetrics()
	r := &Reloader{source: source, parts: parts, initial: cfg}
	r.use(ctx, r.newCandidate(cfg))
	go r.watch(ctx)
	return r
}

// Resolver returns the current resolver. Hold on to it for one piece of work.
func (r *Reloader) Resolver() *resolve.Resolver { return r.current.Load().resolver }

func (r *Reloader) newCandidate(cfg *config.Config) *candidate {
	for _, warning := range cfg.Warnings {
		klog.Warning(warning)
	}
	return &candidate{config: cfg, client: openstack.NewClient(cfg.Cloud, r.parts.Client)}
}

func (r *Reloader) use(ctx context.Context, c *candidate) {
	ctx, cancel := context.WithCancel(ctx)
	replaced := make(chan struct{})
	resolver := &resolve.Resolver{
		Config:     c.config,
		Cloud:      c.client,
		Inventory:  inventory.New(ctx, c.client),
		Holders:    r.parts.Holders,
		IsRegional: r.parts.IsRegional,
		Replaced:   replaced,
	}
	go resolver.Inventory.Poll()
	if old := r.current.Swap(&generation{resolver, func() { cancel(); close(replaced) }}); old != nil {
		old.stop()
	}
	isCurrent.Set(1)
}

func (r *Reloader) watch(ctx context.Context) {
	ticker := time.NewTicker(watchInterval)
	defer ticker.Stop()
	var pending *candidate
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		if r.source.HasChanged() {
			pending = r.load()
		}
		if pending != nil && r.isDue(pending) && r.try(ctx, pending) {
			pending = nil
		}
		if openstack.Is(r.Resolver().Cloud.LoginError(), openstack.Refused) {
			isRefused.Set(1)
		} else {
			isRefused.Set(0)
		}
	}
}

func (r *Reloader) load() *candidate {
	cfg, err := r.source.Load()
	if err != nil {
		reject(err)
		return nil
	}
	return r.newCandidate(cfg)
}

func reject(err error) {
	isCurrent.Set(0)
	klog.ErrorS(err, "Keeping the last good cloud configuration, since the new one does not work")
}

// isDue cuts a back-off short once the configuration in use has stopped working,
// as when a password is changed in the file first and in Keystone second.
func (r *Reloader) isDue(c *candidate) bool {
	waited := time.Since(c.triedAt)
	return waited >= c.backoff || waited >= retryInterval && r.Resolver().Cloud.LoginError() != nil
}

// try puts a candidate to use if it works, or if there is no good one to keep.
func (r *Reloader) try(ctx context.Context, c *candidate) bool {
	c.triedAt = time.Now()
	checkCtx, stop := r.untilChanged(ctx)
	defer stop()
	err := check(checkCtx, c.client)
	// A standby has had no cause to log in, so its configuration is tried now.
	if old := r.Resolver().Cloud; err != nil && (old.HasLoggedIn() || check(checkCtx, old) == nil || checkCtx.Err() != nil) {
		c.backoff = min(max(2*c.backoff, retryInterval), maxRefusedRetry)
		if !openstack.Is(err, openstack.Refused) {
			c.backoff = retryInterval
		}
		reject(resolve.Explain(err))
		return false
	}
	r.use(ctx, c)
	klog.InfoS("Reloaded the cloud configuration")
	if keys := c.config.NeedsRestartAfter(r.initial); len(keys) > 0 {
		klog.Warningf("These settings have changed, and take effect only after a restart: %q", keys)
	}
	return true
}

// untilChanged ends a trial that hangs as soon as there is another file to try.
// The source must not be loaded until stop has returned.
func (r *Reloader) untilChanged(ctx context.Context) (_ context.Context, stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		for coalesce.Sleep(ctx, watchInterval) == nil {
			if r.source.HasChanged() {
				cancel()
			}
		}
	}()
	return ctx, func() { cancel(); <-done }
}

// check gives up after a while, unless the cloud has shown itself to be slow
// rather than silent.
func check(ctx context.Context, client *openstack.Client) error {
	if !client.HasLoggedIn() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, coalesce.Patience)
		defer cancel()
	}
	return client.Check(ctx)
}
