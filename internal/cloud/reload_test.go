package cloud

import (
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-logr/logr/funcr"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/component-base/metrics/legacyregistry"
	"k8s.io/klog/v2"
)

// recordLog returns a function that gives all that has been logged since.
func recordLog() func() string {
	var (
		mu  sync.Mutex
		log strings.Builder
	)
	klog.SetLogger(funcr.New(func(_, line string) {
		mu.Lock()
		defer mu.Unlock()
		log.WriteString(line + "\n")
	}, funcr.Options{}))
	return func() string {
		mu.Lock()
		defer mu.Unlock()
		return log.String()
	}
}

func (f *fixture) heldBackKeys() (keys []string) {
	families, err := legacyregistry.DefaultGatherer.Gather()
	require.NoError(f, err)
	for _, family := range families {
		if family.GetName() != "cloudprovider_openstack_config_reload_held_back" {
			continue
		}
		for _, series := range family.GetMetric() {
			keys = append(keys, series.GetLabel()[0].GetValue())
		}
	}
	return keys
}

func TestAReloadWithANewUnknownKeyIsHeldBack(t *testing.T) {
	const start = "[LoadBalancer]\nold-key=1\n"
	watch(t, start+"manage-security-groups=true", func(f *fixture) {
		log := recordLog()
		f.write(start + "manage-securty-groups=true")
		time.Sleep(time.Hour)
		assert.EqualValues(f, 1, f.set.Default().Generation)
		assert.False(f, f.isLastReloadSuccessful())
		assert.Equal(f, []string{"[LoadBalancer] manage-securty-groups"}, f.heldBackKeys())
		assert.Regexp(f, `Keeping the last good.*"key"="\[LoadBalancer\] manage-securty-groups".*"line"=\d+`, log())

		f.write(start + "manage-securty-groups=true\nmax-shared-lb=1")
		time.Sleep(time.Minute)
		assert.EqualValues(f, 1, f.set.Default().Generation, "the key is still new to the configuration in use")

		f.write(start + "manage-security-groups=true\nmax-shared-lb=1")
		time.Sleep(3 * time.Second)
		assert.Equal(f, 1, f.set.Default().Config.LoadBalancer.MaxShared)
		assert.True(f, f.isLastReloadSuccessful())
		assert.Empty(f, f.heldBackKeys())
	})
}

func TestAHeldBackFileEndsTheTrialOfTheOneBefore(t *testing.T) {
	watch(t, "", func(f *fixture) {
		f.write("password=next")
		time.Sleep(time.Minute)
		f.write("pasword=next")
		time.Sleep(time.Minute)
		logins := f.cloud.Count("/tokens")
		time.Sleep(20 * time.Minute)
		assert.Equal(f, logins, f.cloud.Count("/tokens"))
	})
}

func TestAReloadLogsWhatItDeletesBeforeItIsUsed(t *testing.T) {
	watch(t, "[LoadBalancer]\nmanage-security-groups=true", func(f *fixture) {
		log := recordLog()
		loggedBefore := make(chan string, 1)
		f.set.OnReload(func(*Scope) { loggedBefore <- log() })
		f.write("")
		time.Sleep(time.Minute)
		require.Len(f, loggedBefore, 1)
		assert.Regexp(f, "manage-security-groups is now off.*the security group of every Service is deleted", <-loggedBefore)
	})
}
