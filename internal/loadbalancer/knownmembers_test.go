package loadbalancer

import (
	"fmt"
	"reflect"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/pools"
	"github.com/stretchr/testify/assert"

	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
)

func TestARememberedMemberLosesOnlyItsTimes(t *testing.T) {
	member := pools.Member{
		ID: "id", PoolID: "pool", Name: "name", Address: "10.0.0.1", ProtocolPort: 1, MonitorAddress: "10.0.0.2", MonitorPort: 2, Weight: 3,
		SubnetID: "subnet", ProjectID: "project", ProvisioningStatus: "ACTIVE", OperatingStatus: "ONLINE", AdminStateUp: true, Backup: true, Tags: []string{"tag"},
	}
	assert.Equal(t, member, knownMemberOf(member).member("pool"))
	for field, value := range reflect.ValueOf(member).Fields() {
		assert.Equal(t, field.Type == reflect.TypeFor[time.Time](), value.IsZero(), "the SDK has a new field, %s", field.Name)
	}
}

func TestOnlyMembersThatAreAllActiveAreRemembered(t *testing.T) {
	for status, isRemembered := range map[string]bool{"ACTIVE": true, "ERROR": false, "PENDING_UPDATE": false} {
		members := []pools.Member{{ID: "a", ProvisioningStatus: "ACTIVE"}, {ID: "b", ProvisioningStatus: status}}
		pool := &pools.Pool{ID: "pool", Members: []pools.Member{{ID: "b"}, {ID: "a"}}}
		o := model.Observed{Pools: []*pools.Pool{pool}, Members: map[string][]pools.Member{"pool": members}}
		o.LoadBalancer = &model.LoadBalancer{UpdatedAt: time.Unix(1, 0)}
		synctest.Test(t, func(t *testing.T) {
			_, areKnown := rememberMembers(o).unchanged(o.LoadBalancer, pool)
			assert.Equal(t, isRemembered, areKnown, status)
		})
	}
}

func TestPoolsAreReadAgainAtDifferentTimes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		byHour := map[int]int{}
		for i := range 600 {
			wait := time.Until(nextReadOf(fmt.Sprint("pool-", i)))
			assert.Positive(t, wait)
			assert.LessOrEqual(t, wait, maxMembersAge)
			byHour[int(wait.Hours())]++
		}
		for hour, count := range byHour {
			assert.Less(t, count, 130, "hour %d", hour)
		}
	})
}
