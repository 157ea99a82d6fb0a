/* It is linked with namesakes.c, under zlib's soname. */
int crc32(void);
int ask(void);

int ask(void)
{
    return crc32();
}
