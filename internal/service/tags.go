package service

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
	"github.com/openstack-ccm/openstack-ccm/internal/ownership"
)

// maxTagLength is Octavia's.
const maxTagLength = 255

// tags returns the reader of a list of tags.
func tags(dst *[]string) func(string) error {
	return func(value string) error {
		var list []string
		for _, tag := range splitList(value) {
			if err := checkTag(tag); err != nil {
				return err
			}
			// To Octavia's database, two tags that differ in case are one.
			if !slices.ContainsFunc(list, func(other string) bool { return strings.EqualFold(tag, other) }) {
				list = append(list, tag)
			}
		}
		if len(list) > maxTags {
			return overLimit(len(list), "tags", maxTags)
		}
		*dst = list
		return nil
	}
}

func checkTag(tag string) error {
	const lastInDatabase = 0xFFFF // Its columns hold three bytes of UTF-8 for a character.
	lowered := strings.ToLower(tag)
	switch {
	case ownership.IsOurs(lowered), model.IsServiceName(lowered):
		return fmt.Errorf("may not have the tag %.80q, since tags with that prefix say whose a load balancer is", tag)
	case utf8.RuneCountInString(tag) > maxTagLength:
		return fmt.Errorf("has a tag that is longer than Octavia's limit of %d characters", maxTagLength)
	case strings.ContainsFunc(tag, func(r rune) bool { return !unicode.IsPrint(r) || r > lastInDatabase }):
		return errors.New("must be tags with commas between them, and with no line break, control character or emoji")
	}
	return nil
}
