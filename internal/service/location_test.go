package service

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
)

func TestTheLocationIsOnlyThatOfTheServiceThatItWasWrittenTo(t *testing.T) {
	here := whereabouts{Location: model.Location{ProjectID: "p", Region: `Region "1"`}}
	service := givenWith().service
	recordLocation(service, whereabouts{})
	assert.Empty(t, service.Annotations)

	recordLocation(service, here)
	assert.JSONEq(t, `{"project": "p", "region": "Region \"1\"", "serviceUID": "uid-web"}`, service.Annotations["topology.openstack.org/load-balancer-location"])
	assert.Equal(t, here, whereaboutsIn(service))

	here.cloudName = "edge"
	recordLocation(service, here)
	assert.JSONEq(t, `{"project": "p", "region": "Region \"1\"", "cloud": "edge", "serviceUID": "uid-web"}`, service.Annotations["topology.openstack.org/load-balancer-location"])
	assert.Equal(t, here, whereaboutsIn(service))
	service.UID = "a copy's"
	assert.Zero(t, whereaboutsIn(service))
}
