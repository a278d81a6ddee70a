package plan

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestOnlyWritesToOctaviaLockTheLoadBalancer(t *testing.T) {
	for _, action := range []Action{
		CreateLoadBalancer{}, RetagLoadBalancer{}, DeleteLoadBalancer{},
		CreateListener{}, UpdateListener{}, DeleteListener{},
		CreatePool{}, UpdatePool{}, DeletePool{},
		CreateMonitor{}, UpdateMonitor{}, DeleteMonitor{},
		SetMembers{}, CreateMember{}, DeleteMember{},
	} {
		assert.True(t, action.LocksLoadBalancer(), "%T", action)
	}
	for _, action := range []Action{
		AllocateFloatingIP{}, AttachFloatingIP{}, DetachFloatingIP{}, ReleaseFloatingIP{}, RetagFloatingIP{},
		CreateGroup{}, RetagGroup{}, DeleteGroup{}, CreateRule{}, DeleteOtherRules{},
		AddGroupToPort{}, RemoveGroupFromPort{}, UntagPort{},
	} {
		assert.False(t, action.LocksLoadBalancer(), "%T", action)
	}
}
