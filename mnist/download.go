package mnist

import (
	"context"
	"crypto/md5"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"time"
)

// A relative is a set with MNIST's form and file names, which is too large to embed.
type relative struct {
	name, source string
	sums         [len(fileNames)]string // MD5, as published
}

var fileNames = [...]string{
	"train-images-idx3-ubyte.gz", "train-labels-idx1-ubyte.gz", "t10k-images-idx3-ubyte.gz", "t10k-labels-idx1-ubyte.gz",
}

var relatives = []relative{
	{"fashion", "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com/", [...]string{
		"8d4fb7e6c68d591d4c3dfef9ec88bf0d", "25c81989df183df01b3e8a0aad5dffbe", "bef4ecab320f06d8554ea6380940ec79", "bb300cfdad3c16e7a12a480ee83cd310",
	}},
	{"kmnist", "http://codh.rois.ac.jp/kmnist/dataset/kmnist/", [...]string{
		"bdb82020997e1d708af4cf47b453dcf7", "e144d726b3acfaa3e44228e80efcd344", "5c965bf0a639b31b8f53240b1b52f4d7", "7320c461ea6c1c855c0b718fb2a4b134",
	}},
}

const (
	maxDownload = 64 << 20 // more than twice the largest file
	patience    = 30 * time.Second
)

// Files gives the four IDX files of "mnist", "fashion" (Fashion-MNIST, by Zalando Research, MIT
// licence) or "kmnist" (Kuzushiji-MNIST, by CODH, CC BY-SA 4.0), and nil for any other name. It suits
// the Named option of package read.
//
// The last two are downloaded once, into kiln/NAME under [os.UserCacheDir]. progress may be nil.
func Files(ctx context.Context, name string, progress func(what string, done, total int64)) (fs.FS, error) {
	if name == "mnist" {
		return fs.Sub(embedded, "files")
	}
	for _, set := range relatives {
		if set.name == name {
			cache, err := os.UserCacheDir()
			if err != nil {
				return nil, fmt.Errorf("there is nowhere to keep %s: %w", name, err)
			}
			folder := filepath.Join(cache, "kiln", name)
			return os.DirFS(folder), set.fetch(ctx, folder, progress)
		}
	}
	return nil, nil
}

// fetch downloads whichever files the folder lacks, or holds in a damaged state.
func (set relative) fetch(ctx context.Context, folder string, progress func(string, int64, int64)) error {
	for i, name := range fileNames {
		path := filepath.Join(folder, name)
		if intact(path, set.sums[i]) {
			continue
		}
		content, err := download(ctx, set.source+name, func(done, total int64) {
			if progress != nil {
				progress("downloading "+set.name+"/"+name, done, total)
			}
		})
		if sum := fmt.Sprintf("%x", md5.Sum(content)); err == nil && sum != set.sums[i] {
			err = fmt.Errorf("what came is not that file: it is %d bytes of %s with MD5 %s, not %s", len(content), http.DetectContentType(content), sum, set.sums[i])
		}
		if err == nil {
			err = store(path, content)
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if err != nil {
			return fmt.Errorf("can't download %s: %w; to go without the network, put %s, %s, %s and %s from %s in %s",
				name, err, fileNames[0], fileNames[1], fileNames[2], fileNames[3], set.source, folder)
		}
	}
	return nil
}

func intact(path, want string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	sum := md5.New()
	_, err = io.Copy(sum, file)
	return err == nil && fmt.Sprintf("%x", sum.Sum(nil)) == want
}

func download(ctx context.Context, url string, progress func(done, total int64)) ([]byte, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stalled := time.AfterFunc(patience, func() { cancel(fmt.Errorf("the server sent nothing for %v", patience)) })
	defer stalled.Stop()

	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Accept-Encoding", "identity") // or the client might unzip the file
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("the server answered %s", response.Status)
	}
	var content []byte
	for piece := make([]byte, 1<<16); len(content) <= maxDownload; stalled.Reset(patience) {
		n, err := response.Body.Read(piece)
		content = append(content, piece[:n]...)
		progress(int64(len(content)), response.ContentLength)
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, fmt.Errorf("it was cut off after %d bytes: %w", len(content), err)
		}
	}
	return content, nil
}

// store makes the file appear whole or not at all.
func store(path string, content []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	file, err := os.CreateTemp(filepath.Dir(path), ".part-*")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, err = file.Write(content)
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}
