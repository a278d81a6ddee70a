package cloud

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"

	"github.com/openstack-ccm/openstack-ccm/internal/config"
	"github.com/openstack-ccm/openstack-ccm/internal/openstack"
)

const (
	watchInterval = time.Second
	// maxKeysReported bounds the series of a metric.
	maxKeysReported = 10
)

// reloader keeps each cloud of a Set on its latest configuration that works.
type reloader struct {
	set     *Set
	source  *config.Source
	options openstack.Options
	initial *config.Config

	// stopTrials ends the trials of the last file, and waits for them.
	stopTrials func()

	mu sync.Mutex
	// inUse is the last file that has been put to use for any cloud.
	inUse *config.Config
	// trials are those of the last file that have not ended, by the name of their cloud.
	trials map[string]*trial
}

// Watch returns a Set that starts with a loaded configuration, and follows its files until ctx ends.
func Watch(ctx context.Context, source *config.Source, cfg *config.Config, options openstack.Options) *Set {
	registerMetrics()
	logWarnings(cfg)
	var clients []*openstack.Client
	for _, own := range cfg.All() {
		clients = append(clients, openstack.NewClient(own.Cloud, options))
	}
	r := &reloader{set: NewSet(ctx, cfg, clients...), source: source, options: options, initial: cfg, inUse: cfg, stopTrials: func() {}}
	if r.set.HasSeveral() {
		klog.InfoS("Serving several clouds, of which the first is the default", "clouds", r.set.Names())
	}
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
		r.load(ctx)
	}
	r.updateMetrics()
}

// load ends the trials of the file before, so from then on it needs no lock until it starts others.
func (r *reloader) load(ctx context.Context) {
	r.stopTrials()
	r.trials = map[string]*trial{}
	heldBackKeys.Reset()
	file, err := r.source.Load()
	if err != nil {
		lastReloadSuccessful.Set(0)
		klog.ErrorS(err, rejection)
		return
	}
	logWarnings(file)
	if keys := file.NewUnknownKeys(r.inUse); len(keys) > 0 {
		holdBack(keys)
		return
	}

	r.removeCloudsNotIn(file)
	var trials []*trial
	for _, cfg := range file.All() {
		current := r.set.Named(cfg.Cloud.Name)
		switch {
		case current == nil:
			// There is no good configuration to keep. While it does not answer, it must still keep a name from being matched elsewhere.
			r.set.use(ctx, cfg, openstack.NewClient(cfg.Cloud, r.options))
			klog.InfoS("Added a cloud", "cloud", cfg.Cloud.Name)
			r.warnOfRestart(cfg)
		case cfg.Cloud.IsOneOfSeveral && cfg.Equal(current.Config):
			// The change is to another cloud, and this one keeps its login and all that it knows.
		default:
			t := &trial{current: current, config: cfg, client: openstack.NewClient(cfg.Cloud, r.options)}
			r.trials[current.Name] = t
			trials = append(trials, t)
		}
	}
	if len(trials) == 0 {
		r.inUse = file
		lastReloadSuccessful.Set(1)
	}
	r.startTrials(ctx, file, trials)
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

func (r *reloader) removeCloudsNotIn(file *config.Config) {
	for _, scope := range r.set.All() {
		if file.Named(scope.Name) == nil {
			r.set.remove(scope)
			forgetMetricsOf(scope.Name)
			klog.InfoS("Removed a cloud. Its Nodes and Services are left as they are", "cloud", scope.Name)
		}
	}
}

// startTrials gives each its own goroutine, so that a cloud which does not answer holds up no other.
func (r *reloader) startTrials(ctx context.Context, file *config.Config, trials []*trial) {
	trialCtx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	for _, t := range trials {
		running.Go(func() {
			if t.run(trialCtx) {
				r.accept(ctx, file, t)
				r.updateMetrics()
			}
		})
	}
	r.stopTrials = func() {
		cancel()
		running.Wait()
	}
}

// accept puts the configuration of a trial to use until ctx ends.
func (r *reloader) accept(ctx context.Context, file *config.Config, t *trial) {
	log := t.logger()
	for _, risk := range t.config.RisksAfter(t.current.Config) {
		log.Info("The new cloud configuration can delete or open something", "setting", risk.Setting, "effect", risk.Effect)
	}
	r.set.use(ctx, t.config, t.client)

	r.mu.Lock()
	defer r.mu.Unlock()
	r.inUse = file
	delete(r.trials, t.current.Name)
	if len(r.trials) == 0 {
		lastReloadSuccessful.Set(1)
	}
	log.Info("Reloaded the cloud configuration")
	r.warnOfRestart(t.config)
}

func (r *reloader) warnOfRestart(cfg *config.Config) {
	if keys := cfg.NeedsRestartAfter(r.initial); len(keys) > 0 {
		klog.Warningf("These settings have changed, and take effect only after a restart: %q", keys)
	}
}

// isRejected reports whether a cloud has failed with the configuration on disk.
func (r *reloader) isRejected(cloudName string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	t := r.trials[cloudName]
	return t != nil && t.hasFailed.Load()
}
