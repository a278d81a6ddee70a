package cloud

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-base/metrics/testutil"
	"k8s.io/klog/v2"

	"github.com/openstack-ccm/openstack-ccm/internal/config"
	"github.com/openstack-ccm/openstack-ccm/internal/inventory"
	"github.com/openstack-ccm/openstack-ccm/internal/openstack"
	"github.com/openstack-ccm/openstack-ccm/test/simcloud"
)

// fixture is a Set that watches a file, on a simulated cloud and a fake clock.
type fixture struct {
	*testing.T

	set   *Set
	cloud *simcloud.Cloud
	path  string
}

// watch starts with a cloud.conf that has some more lines.
func watch(t *testing.T, lines string, test func(f *fixture)) {
	t.Helper()
	klog.SetLogger(logr.Discard())
	synctest.Test(t, func(t *testing.T) {
		f := &fixture{T: t, cloud: simcloud.New(), path: filepath.Join(t.TempDir(), "cloud.conf")}
		f.write(lines)
		source := config.NewSource(f.path)
		cfg, err := source.Load()
		require.NoError(t, err)
		ctx, stop := context.WithCancel(t.Context())
		defer func() {
			stop()
			time.Sleep(time.Minute) // For requests under way to end.
		}()
		f.set = Watch(ctx, source, cfg, openstack.Options{Transport: f.cloud})
		test(f)
	})
}

func (f *fixture) write(lines string) {
	synctest.Wait()
	require.NoError(f, os.WriteFile(f.path, []byte(simcloud.CloudConf(simcloud.InProcessURL)+lines), 0o600))
}

func (f *fixture) isLastReloadSuccessful() bool {
	value, err := testutil.GetGaugeMetricValue(lastReloadSuccessful)
	require.NoError(f, err)
	return value == 1
}

func TestAReloadMakesANewScopeAndTellsEveryListener(t *testing.T) {
	watch(t, "", func(f *fixture) {
		heard := make(chan *Scope, 10)
		f.set.OnReload(func(s *Scope) { heard <- s })
		f.set.OnReload(func(*Scope) { heard <- f.set.Default() })
		before := f.set.Default()
		f.write("[Nodes]\nunmanaged-selector=metal")
		time.Sleep(time.Minute)

		after := f.set.Default()
		assert.EqualValues(f, 1, before.Generation)
		assert.EqualValues(f, 2, after.Generation)
		assert.NotSame(f, before.Inventory, after.Inventory)
		require.Len(f, heard, 2)
		assert.Same(f, after, <-heard)
		assert.Same(f, after, <-heard, "the Scope is in use by the time that listeners hear of it")

		metal := &v1.Node{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"metal": ""}}}
		assert.False(f, before.IsUnmanaged(metal), "a Scope never changes")
		assert.True(f, after.IsUnmanaged(metal))
		assert.False(f, after.IsUnmanaged(&v1.Node{}))
	})
}

func TestAFileThatDoesNotWorkReplacesOnlyAnotherSuch(t *testing.T) {
	for _, c := range []struct {
		name, first, second string
		isReplaced          bool
	}{
		{"bad syntax", "", "[Global", false},
		{"a wrong password", "", "password=wrong", false},
		{"an unknown region", "", "region=Nowhere", false},
		{"one wrong password after another", "password=wrong", "password=worse", true},
		{"a corrected password", "password=wrong", "", true},
	} {
		t.Run(c.name, func(t *testing.T) {
			watch(t, c.first, func(f *fixture) {
				first := f.set.Default()
				f.write(c.second)
				time.Sleep(time.Minute)
				assert.Equal(f, c.isReplaced, f.set.Default() != first)
				assert.Equal(f, c.isReplaced, f.isLastReloadSuccessful())
			})
		})
	}
}

func TestARefusedPasswordIsTriedSeldomUntilTheOldOneStopsWorking(t *testing.T) {
	watch(t, "", func(f *fixture) {
		f.write("password=next")
		time.Sleep(time.Hour)
		logins := f.cloud.Count("/tokens")
		time.Sleep(10 * time.Minute)
		assert.Equal(f, 2, f.cloud.Count("/tokens")-logins)

		f.cloud.Configure(func(s *simcloud.Settings) { s.Password = "next" })
		f.cloud.RevokeTokens()
		require.Error(f, f.set.Default().Client.Check(f.Context()))
		time.Sleep(10 * time.Second)
		assert.EqualValues(f, 2, f.set.Default().Generation)
	})
}

func TestEveryListenerHearsOfAServerChangeAlsoAfterAReload(t *testing.T) {
	watch(t, "", func(f *fixture) {
		heard := make(chan string, 10)
		f.set.OnServerChange(func(id string) { heard <- "first " + id })
		f.set.OnServerChange(func(id string) { heard <- "second " + id })
		f.write("[Labels]\nzone=keep")
		time.Sleep(time.Minute)
		require.EqualValues(f, 2, f.set.Default().Generation)

		server := f.cloud.Boot(simcloud.Server{Name: "a"})
		_, err := f.set.Default().Inventory.Server(f.Context(), server.ID, server.Name, inventory.Current())
		require.NoError(f, err)
		time.Sleep(15 * time.Second)
		for len(heard) > 0 {
			<-heard // The first read may count as a change.
		}
		f.cloud.Migrate(server.ID, "compute2", "az1")
		time.Sleep(15 * time.Second)
		require.Len(f, heard, 2)
		assert.Equal(f, "first "+server.ID, <-heard)
		assert.Equal(f, "second "+server.ID, <-heard)
	})
}

func TestTheNamesThatACloudAnswersTo(t *testing.T) {
	watch(t, "regions=Region Two", func(f *fixture) {
		for _, name := range []string{"", "default", simcloud.Region} {
			assert.Equal(f, f.set.Default(), f.set.Resolve(name))
		}
		for _, name := range []string{"Region Two", "Region-Two"} {
			assert.Equal(f, f.set.All()[1], f.set.Resolve(name))
		}
		assert.Nil(f, f.set.Resolve("region two"))
	})
}
