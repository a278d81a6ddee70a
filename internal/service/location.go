package service

import (
	"encoding/json"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/openstack-ccm/openstack-ccm/internal/cloud"
	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
)

// whereabouts is where a Service's load balancer was last seen. The zero value means that this is unknown.
type whereabouts struct {
	model.Location

	// cloudName is empty if there was only one cloud. Until a load balancer has been seen, it is all that is set.
	cloudName string
}

// whereaboutsOf takes the Location of a pass, which is zero unless that found a load balancer.
func whereaboutsOf(location model.Location, scope *cloud.Scope) whereabouts {
	if location == (model.Location{}) || !scope.Config.Cloud.IsOneOfSeveral {
		return whereabouts{Location: location}
	}
	return whereabouts{Location: location, cloudName: scope.Name}
}

// locationRecord is the value of model.LocationAnnotation, in JSON. It is a stored format.
type locationRecord struct {
	Project string `json:"project"`
	Region  string `json:"region"`
	Cloud   string `json:"cloud,omitempty"`
	// ServiceUID keeps a copy of the Service's manifest from claiming a load balancer that it never had.
	ServiceUID types.UID `json:"serviceUID"`
}

// whereaboutsIn returns the zero value if a Service has no record of its own.
func whereaboutsIn(service *v1.Service) whereabouts {
	var record locationRecord
	text := service.Annotations[model.LocationAnnotation]
	if len(text) > maxValueLength || json.Unmarshal([]byte(text), &record) != nil || record.ServiceUID != service.UID {
		return whereabouts{}
	}
	return whereabouts{Location: model.Location{ProjectID: record.Project, Region: record.Region}, cloudName: record.Cloud}
}

// lacksLocation reports whether some whereabouts are known, and are not those that a Service has.
func lacksLocation(service *v1.Service, seen whereabouts) bool {
	return seen != whereabouts{} && whereaboutsIn(service) != seen
}

func recordLocation(service *v1.Service, seen whereabouts) {
	if lacksLocation(service, seen) {
		text, _ := json.Marshal(locationRecord{Project: seen.ProjectID, Region: seen.Region, Cloud: seen.cloudName, ServiceUID: service.UID}) // It has only strings.
		metav1.SetMetaDataAnnotation(&service.ObjectMeta, model.LocationAnnotation, string(text))
	}
}

// recordCloud names one of several clouds before anything is made there. Without
// that, a restart would have to search all the clouds, and wait for one that is down.
func recordCloud(service *v1.Service, scope *cloud.Scope) {
	if scope.Config.Cloud.IsOneOfSeveral && whereaboutsIn(service) == (whereabouts{}) {
		recordLocation(service, whereabouts{cloudName: scope.Name})
	}
}
