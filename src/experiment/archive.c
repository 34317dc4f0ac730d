#include "experiment/archive.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include "os/file.h"

/* A recorder's chunks wait for as long as one piece takes to write. */
#define PIECE_SIZE (4 * MIB)

/* Reads an archived file from its start. */
struct piece_reader {
    const struct experiment *experiment;
    const struct archived_file *file;
    struct cursor offsets;
    uint64_t done;
    struct chunk_codec codec;
};

static struct piece_reader piece_reader_start(const struct experiment *experiment, const struct archived_file *file)
{
    return (struct piece_reader){experiment, file, cursor_over(file->pieces)};
}

static void piece_reader_deinit(struct piece_reader *reader)
{
    chunk_codec_deinit(&reader->codec);
}

static struct error *read_piece(struct piece_reader *reader, struct bytes *piece)
{
    const struct experiment *experiment = reader->experiment;
    uint64_t offset = cursor_varint(&reader->offsets);
    struct chunk chunk;
    if (reader->offsets.failed || chunk_find(experiment->fd, offset, experiment->file_size, &chunk) != CHUNK_FOUND ||
        chunk.header.kind != CHUNK_FILE_DATA || chunk.header.raw_size > reader->file->size - reader->done)
        return error_create("a piece is missing");
    reader->done += chunk.header.raw_size;
    return chunk_read(&reader->codec, experiment->fd, &chunk, piece);
}

static bool is_whole(const struct experiment *experiment, const struct archived_file *file)
{
    SCOPED(piece_reader_deinit) struct piece_reader reader = piece_reader_start(experiment, file);
    SCOPED(error_release) struct error *err = NULL;
    for (struct bytes piece; !err && reader.done < file->size;)
        err = read_piece(&reader, &piece);
    return !err;
}

const struct archived_file *archive_find(const struct experiment *experiment, const struct archived_file *file,
                                         struct bytes contents)
{
    uint64_t hash = XXH3_64bits(contents.data, contents.size);
    vec_for(known, &experiment->files)
        if (known->hash == hash && known->role == file->role && strcmp(known->path, file->path) == 0)
            return is_whole(experiment, known) ? known : NULL;
    return NULL;
}

struct error *archive_add(struct addition *addition, const struct archived_file *file, struct bytes contents)
{
    SCOPED(buffer_deinit) struct buffer pieces = {0};
    for (size_t done = 0; done < contents.size; done += PIECE_SIZE) {
        struct bytes piece = {contents.data + done, MIN(PIECE_SIZE, contents.size - done)};
        uint64_t offset = 0;
        TRY(addition_add_chunk(addition, CHUNK_FILE_DATA, piece, &offset));
        buffer_append_varint(&pieces, offset);
    }
    struct file_row row = {.role = file->role,
                           .object = file->object,
                           .path = text_bytes(file->path),
                           .build_id = file->build_id,
                           .size = contents.size,
                           .modified = file->modified,
                           .hash = XXH3_64bits(contents.data, contents.size),
                           .pieces = buffer_bytes(&pieces)};
    return addition_add_row(addition, CHUNK_FILES, &row);
}

/* As "/a/b", with "." and ".." worked out, so that it cannot lead above where it starts. */
static char *plain_path(const char *path)
{
    SCOPED(buffer_deinit) struct buffer plain = {0};
    SCOPED_FREE char *copy = xstrdup(path);
    for (char *rest = copy, *name; (name = strsep(&rest, "/"));) {
        if (strcmp(name, "..") == 0) {
            while (plain.size && plain.data[--plain.size] != '/')
                continue;
        } else if (*name && strcmp(name, ".") != 0) {
            buffer_format(&plain, "/%s", name);
        }
    }
    return plain.size ? buffer_take_text(&plain) : xstrdup("/unnamed");
}

/* Makes the folders on the way to a plain path, following no link, and opens the last. Gives -1 with errno set. */
static int open_parent(const char *folder, const char *path)
{
    if (mkdir(folder, 0777) != 0 && errno != EEXIST)
        return -1;
    int fd = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    SCOPED_FREE char *copy = xstrdup(path + 1);
    for (char *rest = copy; fd >= 0 && strchr(rest, '/');) {
        const char *name = strsep(&rest, "/");
        SCOPED_FD int parent = fd;
        bool exists = mkdirat(parent, name, 0777) == 0 || errno == EEXIST;
        fd = exists ? openat(parent, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC) : -1;
    }
    return fd;
}

static bool holds_same(int parent, const char *name, const struct experiment *experiment,
                       const struct archived_file *file)
{
    struct stat status;
    if (fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) != 0 || !S_ISREG(status.st_mode) ||
        (uint64_t)status.st_size != file->size)
        return false;
    SCOPED_FD int fd = openat(parent, name, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    SCOPED(piece_reader_deinit) struct piece_reader reader = piece_reader_start(experiment, file);
    SCOPED(buffer_deinit) struct buffer theirs = {0};
    while (reader.done < file->size) {
        struct bytes piece = {0};
        SCOPED(error_release) struct error *err = read_piece(&reader, &piece);
        uint8_t *room = buffer_reserve(&theirs, piece.size);
        if (err || fd_read_at(fd, room, piece.size, reader.done - piece.size) != (long)piece.size ||
            !bytes_equal(piece, (struct bytes){room, piece.size}))
            return false;
    }
    return true;
}

static struct error *copy_out(const struct experiment *experiment, const struct archived_file *file, int fd)
{
    SCOPED(piece_reader_deinit) struct piece_reader reader = piece_reader_start(experiment, file);
    while (reader.done < file->size) {
        struct bytes piece = {0};
        struct error *err = read_piece(&reader, &piece);
        if (err)
            return error_wrap(err, "its copy in %s is damaged", experiment->path);
        if (!fd_write_all(fd, piece))
            return error_from_errno(errno, "cannot write it");
    }
    return NULL;
}

static struct error *extract_as(const struct experiment *experiment, const struct archived_file *file, int parent,
                                const char *name)
{
    if (holds_same(parent, name, experiment, file))
        return NULL;
    SCOPED_FD int fd = openat(parent, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (fd < 0)
        return error_from_errno(errno, "cannot create it");
    struct error *err = copy_out(experiment, file, fd);
    if (err)
        unlinkat(parent, name, 0);
    return err;
}

struct error *archive_extract(const struct experiment *experiment, const struct archived_file *file, const char *folder,
                              char **written)
{
    SCOPED_FREE char *path = plain_path(file->path);
    SCOPED_FD int parent = open_parent(folder, path);
    if (parent < 0)
        return error_from_errno(errno, "cannot make the folder of %s%s", folder, path);
    SCOPED_FREE char *place = xformat("%s%s", folder, path);
    struct error *err = extract_as(experiment, file, parent, path_base_name(place));
    if (err && error_code(err) == EEXIST) {
        error_destroy(err);
        free(place);
        place = xformat("%s%s.%016" PRIx64, folder, path, file->hash);
        err = extract_as(experiment, file, parent, path_base_name(place));
    }
    if (err)
        return error_wrap(err, "cannot extract %s", place);
    *written = TAKE(place);
    return NULL;
}
