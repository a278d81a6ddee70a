package service

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
)

// The functions here each return a reader of one kind of annotation, which stores the value in dst.

func text(dst *string) func(string) error {
	return func(value string) error {
		*dst = value
		return nil
	}
}

// checked stores a value that is empty, or passes a check.
func checked(dst *string, check func(string) error) func(string) error {
	return func(value string) error {
		if value != "" {
			if err := check(value); err != nil {
				return err
			}
		}
		*dst = value
		return nil
	}
}

func id(dst *string) func(string) error {
	return checked(dst, func(value string) error {
		if !model.IsID(value) {
			return errors.New("must be an ID")
		}
		return nil
	})
}

func checkHostname(value string) error {
	if len(validation.IsDNS1123Subdomain(value)) > 0 {
		return errors.New("must be a DNS name in lower case")
	}
	return nil
}

// boolean takes no other spelling. OCCM read "True" as the default, and to read
// it as true now would change a working load balancer unasked.
func boolean(dst *bool) func(string) error {
	return func(value string) error {
		if value != "true" && value != "false" {
			return errors.New(`must be "true" or "false"`)
		}
		*dst = value == "true"
		return nil
	}
}

// optionalBoolean is boolean for a setting that is nil unless it is given.
func optionalBoolean(dst **bool) func(string) error {
	return func(value string) error {
		*dst = new(bool)
		return boolean(*dst)(value)
	}
}

// splitList returns the items between commas, without the space around them, and without empty ones.
func splitList(value string) (items []string) {
	for item := range strings.SplitSeq(value, ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}

func number[T int | uint](dst *T, least, most int) func(string) error {
	return func(value string) error {
		n, err := strconv.Atoi(value)
		if err != nil || n < least || n > most {
			return fmt.Errorf("must be a whole number from %d to %d, with no unit", least, most)
		}
		*dst = T(n)
		return nil
	}
}

func seconds(dst *time.Duration) func(string) error {
	return func(value string) error {
		n := int(*dst / time.Second)
		err := number(&n, 1, 24*60*60)(value)
		*dst = time.Duration(n) * time.Second
		return err
	}
}

func checkSubnetPattern(pattern string) error {
	_, err := model.SubnetMatcher(pattern)
	return err
}

// readElsewhere accepts any value. It is for an annotation that is read before the settings are, and is listed so that it is documented and not reported as unknown.
func readElsewhere(string) error { return nil }
