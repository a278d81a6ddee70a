package service

import (
	"encoding/json"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
)

// locationRecord is the value of model.LocationAnnotation, in JSON. It is a stored format.
type locationRecord struct {
	Project string `json:"project"`
	Region  string `json:"region"`
	// ServiceUID keeps a copy of the Service's manifest from claiming a load balancer that it never had.
	ServiceUID types.UID `json:"serviceUID"`
}

// locationIn returns where a Service's load balancer was last seen, or the zero Location if it has no record of its own.
func locationIn(service *v1.Service) model.Location {
	var record locationRecord
	text := service.Annotations[model.LocationAnnotation]
	if len(text) > maxValueLength || json.Unmarshal([]byte(text), &record) != nil || record.ServiceUID != service.UID {
		return model.Location{}
	}
	return model.Location{ProjectID: record.Project, Region: record.Region}
}

// lacksLocation reports whether a location is known, and is not the one that a Service has.
func lacksLocation(service *v1.Service, location model.Location) bool {
	return location != model.Location{} && locationIn(service) != location
}

func recordLocation(service *v1.Service, location model.Location) {
	if lacksLocation(service, location) {
		text, _ := json.Marshal(locationRecord{Project: location.ProjectID, Region: location.Region, ServiceUID: service.UID}) // It has only strings.
		metav1.SetMetaDataAnnotation(&service.ObjectMeta, model.LocationAnnotation, string(text))
	}
}
