package config

import (
	"errors"
	"strings"
	"time"

	"gopkg.in/gcfg.v1/types"
)

// field takes the value of an assignment. Its error completes a sentence that
// starts with the key.
type field interface {
	set(statement) error
}

type fieldFunc func(statement) error

func (f fieldFunc) set(s statement) error { return f(s) }

func (dst *setting) set(s statement) error {
	dst.at = s.at
	return text(&dst.value).set(s)
}

func text(dst *string) field {
	return fieldFunc(func(s statement) error {
		if s.isBare {
			return errors.New(`needs "=" and a value`)
		}
		*dst = s.value
		return nil
	})
}

// list takes one item a line. It ignores an empty one, which is how a template writes a list with no items.
func list(dst *[]string) field {
	return fieldFunc(func(s statement) error {
		if s.isBare {
			*dst = nil
		} else if strings.TrimSpace(s.value) != "" {
			*dst = append(*dst, s.value)
		}
		return nil
	})
}

// commaList is a key that can be repeated, and whose values are separated by commas. They may hold spaces.
func commaList(dst *[]setting) field {
	return fieldFunc(func(s statement) error {
		if s.isBare {
			return errors.New(`needs "=" and a value`)
		}
		for item := range strings.SplitSeq(s.value, ",") {
			if item = strings.TrimSpace(item); item != "" {
				*dst = append(*dst, setting{value: item, at: s.at})
			}
		}
		return nil
	})
}

func boolean(dst *bool) field {
	return fieldFunc(func(s statement) error {
		value, err := types.ParseBool(s.value)
		if err != nil && !s.isBare {
			return errors.New("must be true or false")
		}
		*dst = value || s.isBare
		return nil
	})
}

func optionalBoolean(dst **bool) field {
	return fieldFunc(func(s statement) error {
		*dst = new(bool)
		return boolean(*dst).set(s)
	})
}

func integer[T int | uint](dst *T) field {
	return fieldFunc(func(s statement) error {
		if types.ParseInt(dst, s.value, types.Dec|types.Hex) != nil {
			return errors.New("must be a whole number, such as 3")
		}
		return nil
	})
}

func duration(dst *time.Duration) field {
	return fieldFunc(func(s statement) error {
		value, err := time.ParseDuration(s.value)
		if err != nil && isDecimal(s.value) {
			value, err = time.ParseDuration(s.value + "s")
		}
		if err != nil {
			return errors.New("must be a duration, such as 30s or 1m30s")
		}
		*dst = value
		return nil
	})
}

func isDecimal(s string) bool {
	for _, c := range s {
		if c != '.' && (c < '0' || c > '9') {
			return false
		}
	}
	return true
}
