package report

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/openstack-ccm/openstack-ccm/internal/openstack"
)

func TestEveryErrorGetsAReasonAndARemedy(t *testing.T) {
	problem := Problemf("Own", "%d is wrong", 7).WithRemedy("Correct it")
	assert.EqualError(t, problem, "7 is wrong. Correct it.")

	for _, c := range []struct {
		name        string
		err         error
		reason      Reason
		isTransient bool
	}{
		{"a Problem", problem, "Own", false},
		{"refused credentials", &openstack.Error{Kind: openstack.Refused}, ReasonCredentialsRefused, true},
		{"an untrusted certificate", &openstack.Error{Kind: openstack.Untrusted}, ReasonCertificateUntrusted, true},
		{"no endpoint", &openstack.Error{Kind: openstack.NoEndpoint}, ReasonEndpointMissing, true},
		{"a quota", &openstack.Error{Kind: openstack.OverQuota}, ReasonQuotaExceeded, true},
		{"a timeout", context.DeadlineExceeded, ReasonCloudUnreachable, true},
		{"anything else", errors.New("broken pipe"), ReasonCloudUnreachable, true},
	} {
		t.Run(c.name, func(t *testing.T) {
			err := fmt.Errorf("wrapped: %w", c.err)
			assert.Equal(t, c.reason, Explain(err).Reason)
			assert.NotEmpty(t, Explain(err).Cause)
			assert.NotEmpty(t, Explain(err).Remedy)
			assert.Equal(t, c.isTransient, IsTransient(err))
		})
	}
	assert.False(t, IsTransient(nil))
	assert.False(t, IsTransient(&openstack.Error{Kind: openstack.NotFound}))
}

func TestOnlyAPolicysRefusalIsBlamedOnRoles(t *testing.T) {
	forbidden := Explain(&openstack.Error{Kind: openstack.Refused, Status: http.StatusForbidden})
	assert.Equal(t, ReasonCredentialsRefused, forbidden.Reason)
	assert.Regexp(t, `member and reader.*before 2025\.1.*load-balancer_member`, forbidden.Remedy)
	assert.Contains(t, Explain(&openstack.Error{Kind: openstack.Refused, Status: http.StatusUnauthorized}).Remedy, "Correct the credentials")
}
