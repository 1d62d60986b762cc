//go:build !linux

package pages

func renew(raw []byte) { clear(raw) }
