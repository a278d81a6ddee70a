package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestWithLabelController(t *testing.T) {
	for list, isAdded := range map[string]bool{
		"cloud-node,cloud-node-lifecycle,route,service": true,
		"cloud-node-controller":                         true,
		"service,route":                                 false,
		"*,-cloud-node":                                 false,
		"cloud-node,-node-label":                        false,
		"cloud-node,-node-label-controller":             false,
		"cloud-node,node-label":                         false,
	} {
		want := list
		if isAdded {
			want += ",node-label-controller"
		}
		assert.Equal(t, want, strings.Join(withLabelController(strings.Split(list, ",")), ","))
	}
}
