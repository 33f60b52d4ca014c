    <item>
      <title>{{ item.title }}</title>
      <link>{{ item.link }}</link>
      <description>{{ item.summary }}</description>
      <guid isPermaLink="false">{{ item.id }}</guid>
      <pubDate>{{ self::rss_date(item.updated) }}</pubDate>
    </item>
